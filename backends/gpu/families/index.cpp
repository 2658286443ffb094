// Gathers and scatters. Where a scatter's indices repeat, its last write stays.
#include <algorithm>
#include <bit>
#include <numeric>
#include <stdexcept>
#include <string>

#include "gpu/compute.hpp"
#include "gpu/launcher.hpp"
#include "gpu/transfer.hpp"

namespace tenon::gpu {
namespace {

enum IndexOperand { source_operand, destination_operand, indices_operand, write_number_operand };

/// Up to so many writes, each thread compares its own with the later ones, and there is one launch.
constexpr std::int64_t max_writes_to_compare = 16;

/// More comparisons than this, over all threads, take longer than two more launches.
constexpr std::int64_t max_comparisons = 1 << 18;

/// Describes the writes of a scatter that may collide. Along an axis that moves the destination and
/// not the indices, all collide alike, so such an axis is left out.
Writes number_writes(IterationSpace& part) {
  IterationSpace writes = part;
  for (int axis = 0; axis < part.rank; ++axis) {
    const auto moves = [&](int operand) { return part.operands[operand].strides[axis] != 0; };
    if (moves(destination_operand) && !moves(indices_operand)) writes.extents[axis] = 1;
  }
  writes.add_dense_operand(1);
  IterationSpace::Operand& number = part.operands.emplace_back(writes.operands.back());
  for (int axis = 0; axis < part.rank; ++axis) number.strides[axis] *= writes.extents[axis] > 1;
  return {writes.axes(1), writes.strided(destination_operand), writes.strided(indices_operand),
          part.strided(write_number_operand), 0};
}

/// Returns the hash table of kernels/writes.h.
void* find_last_writes(Launcher& launcher, void* indices, IndexArguments& arguments) {
  Writes& writes = arguments.writes;
  writes.table_bits = std::bit_width(writes.axes.items - 1) + 1;
  const std::int64_t bytes = std::int64_t{4} << writes.table_bits;
  void* const buffers[] = {indices,
                           launcher.allocate_scratch(bytes + std::int64_t{4} * writes.axes.items)};
  try_fill_run(launcher.cache(), &launcher.stream(), {DType::u8, buffers[1]}, bytes,
               std::array<std::byte, 1>{});
  launcher.launch_threads(*launcher.cache().get({"last_writes", KernelSpec::generic, {}}),
                          writes.axes.items, buffers, arguments);
  return buffers[1];
}

}  // namespace

void throw_bad_index(const BadIndex& bad) {
  throw std::invalid_argument("index " + std::to_string(bad.index) +
                              " is out of range for an axis of " + std::to_string(bad.extent));
}

bool Compute::try_index(const IndexJob& job) {
  Launcher launcher(kernels_, job.context);
  if (!launcher.can_run(DType::i64, {job.plain, job.indices, job.indexed})) return false;
  const Elements& source = job.scatters ? job.plain : job.indexed;
  const Elements& destination = job.scatters ? job.indexed : job.plain;
  const IterationSpace space(job.shape, {source, destination, job.indices});
  // Neighbours that share an index move together.
  const int widest = std::min(launcher.max_lanes(source, access_bytes),
                              launcher.max_lanes(destination, access_bytes));
  const int max_lanes =
      space.row_stride(indices_operand) == 0 ? static_cast<int>(std::gcd(widest, job.stride)) : 1;

  space.for_each_part([&](IterationSpace part) {
    const int lanes = part.lanes(source_operand, part.lanes(destination_operand, max_lanes));
    IndexArguments arguments{.first_group = 0,
                             .axes = part.axes(lanes),
                             .source = part.strided(source_operand),
                             .destination = part.strided(destination_operand),
                             .indices = part.strided(indices_operand),
                             .writes = job.scatters ? number_writes(part) : Writes{},
                             .extent = job.extent,
                             .source_step = job.scatters ? 0 : job.stride,
                             .destination_step = job.scatters ? job.stride : 0,
                             .bits = bits_of(source.dtype),
                             .lanes = lanes,
                             .index_bits = bits_of(job.indices.dtype)};
    const std::int64_t writes = arguments.writes.axes.items;
    const bool needs_table =
        writes > max_writes_to_compare || (writes - 1) * arguments.axes.items > max_comparisons;
    void* const table =
        needs_table ? find_last_writes(launcher, job.indices.memory, arguments) : nullptr;
    const KernelSpec generic{"index", KernelSpec::generic, {}};
    const KernelSpec specialised = generic.specialised_for({{"RANK", arguments.axes.rank},
                                                            {"BITS", arguments.bits},
                                                            {"LANES", lanes},
                                                            {"INDEX_BITS", arguments.index_bits},
                                                            {"MAY_COLLIDE", writes > 1}});
    const KernelPtr kernel = launcher.choose(specialised, generic, arguments.axes.items).kernel;
    launcher.stream().check_indices([&](void* bad) {
      void* const buffers[] = {source.memory, job.indices.memory, table, destination.memory, bad};
      launcher.launch_threads(*kernel, arguments.axes.items, buffers, arguments);
    });
  });
  return true;
}

}  // namespace tenon::gpu
