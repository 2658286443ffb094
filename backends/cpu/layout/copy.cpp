#include "layout/copy.hpp"

#include <algorithm>
#include <atomic>
#include <new>

#include "float_environment.hpp"
#include "layout/steps.hpp"
#include "layout/tile_copier.hpp"

namespace tenon::cpu {
namespace {

/// The least work, in bytes read and written, that repays handing it to another thread.
constexpr std::int64_t bytes_per_task = 128 << 10;

Byte* address_of(const Elements& elements) {
  return static_cast<Byte*>(elements.memory) + (elements.offset * bits_of(elements.dtype) >> 3);
}

bool reads_whole_bytes(const CopyJob& job) {
  const int last = job.shape.rank - 1;
  std::int64_t odd = job.source.offset;
  for (int axis = 0; axis < last; ++axis) odd |= job.source.strides[axis];
  return odd % 2 == 0 && job.source.strides[last] == 1;
}

/// Four-bit data that needs no conversion, and is in whole bytes on both sides, as u8.
struct ByteJobView {
  explicit ByteJobView(const CopyJob& packed) : job(packed) {
    const int last = job.shape.rank - 1;
    for (int axis = 0; axis <= last; ++axis) {
      extents[axis] = job.shape.extents[axis] / (axis == last ? 2 : 1);
      in[axis] = job.source.strides[axis] / (axis == last ? 1 : 2);
      out[axis] = job.destination.strides[axis] / (axis == last ? 1 : 2);
    }
    job.shape = {last > 0 && extents[last] == 1 ? last : last + 1, extents};
    job.source = {DType::u8, job.source.memory, job.source.offset / 2, in};
    job.destination = {DType::u8, job.destination.memory, job.destination.offset / 2, out};
  }

  CopyJob job;
  std::int64_t extents[max_rank];
  std::int64_t in[max_rank];
  std::int64_t out[max_rank];
};

}  // namespace

CopyEngine::CopyEngine(const InstructionSet& instructions, ThreadPool& threads,
                       std::int64_t cache_bytes)
    : kernels_(*instructions.layout),
      converters_(instructions),
      threads_(threads),
      cache_bytes_(cache_bytes) {}

void CopyEngine::copy(const CopyJob& job) {
  const Converter& converter = converters_.get(job.source.dtype, job.destination.dtype, job.clamp);
  const std::int64_t count = job.shape.extents[0];
  const bool is_one_run = job.shape.rank == 1 && job.source.strides[0] == 1 &&
                          job.destination.strides[0] == 1 &&
                          (job.source.offset % 2 == 0 || !is_packed(job.source.dtype));
  if (!is_one_run || count * converter.cost() / 8 >= 2 * bytes_per_task) {
    return copy_in_tiles(job, converter);
  }
  const auto run = [&] {
    converter.run(address_of(job.source), address_of(job.destination), count, false);
  };
  if (converter.keeps_bits()) return run();
  const DefaultFloatEnvironment environment;
  run();
}

void CopyEngine::fill(const FillJob& job) {
  const std::int64_t unit = bits_of(job.destination.dtype) / 8;
  const std::int64_t count = job.shape.extents[0];
  if (job.shape.rank == 1 && job.destination.strides[0] == 1 && unit != 0 &&
      count * unit < bytes_per_task) {
    if (const RowKernel kernel = row_kernel_for(kernels_, unit, 0)) {
      return gather_steps(kernels_, kernel, {job.value, 0, unit, count},
                          address_of(job.destination), false);
    }
  }
  static constexpr std::int64_t zero_strides[max_rank] = {};
  CopyJob repeat;
  repeat.shape = job.shape;
  repeat.source = {job.destination.dtype, const_cast<unsigned char*>(job.value), 0, zero_strides};
  repeat.destination = job.destination;
  is_packed(job.destination.dtype) ? copy(ByteJobView(repeat).job) : copy(repeat);
}

[[gnu::noinline]] void CopyEngine::copy_in_tiles(const CopyJob& job, const Converter& converter) {
  const DType from = job.source.dtype;
  const DType to = job.destination.dtype;
  const bool packed = is_packed(from);
  if (packed && converter.keeps_bits() && reads_whole_bytes(job)) return copy(ByteJobView(job).job);

  std::int64_t count = 1;
  std::int64_t distinct_reads = 1;
  for (int axis = 0; axis < job.shape.rank; ++axis) {
    count *= job.shape.extents[axis];
    if (job.source.strides[axis] != 0) distinct_reads *= job.shape.extents[axis];
  }
  const std::int64_t touched = (distinct_reads * bits_of(from) + count * bits_of(to)) / 8;

  // Four-bit codes that stay as they are pass through the tiles as integers.
  const bool as_codes = packed && converter.keeps_bits();
  const DType read = as_codes ? DType::u4 : from;
  const Converter& gathered =
      packed ? converters_.get(unpacked(read), as_codes ? read : to, job.clamp) : converter;
  const Plan plan(job, kernels_, !gathered.keeps_bits(),
                  touched > cache_bytes_ && kernels_.vector_bytes != 0);
  const TileJob tiles{plan,
                      kernels_,
                      static_cast<const Byte*>(job.source.memory),
                      job.source.offset * plan.element_bytes,
                      address_of(job.destination),
                      converter,
                      gathered,
                      packed ? &converters_.get(read, unpacked(read), false) : nullptr};

  const auto copy_tiles = [&](std::int64_t begin, std::int64_t end) {
    TileCopier copier(tiles);
    if (converter.keeps_bits()) {
      copier.copy_tiles(begin, end);
    } else {
      const DefaultFloatEnvironment environment;
      copier.copy_tiles(begin, end);
    }
    if (plan.stream) finish_streaming();
  };
  const std::int64_t gather_cost = plan.gather == Gather::none ? 0 : bits_of(from);
  const std::int64_t tasks = count * (converter.cost() + gather_cost) / 8 / bytes_per_task;
  if (tasks < 2) return copy_tiles(0, plan.tile_count());

  std::atomic<bool> out_of_memory{false};
  threads_.share(plan.tile_count(), tasks, [&](std::int64_t begin, std::int64_t end) {
    try {
      copy_tiles(begin, end);
    } catch (const std::bad_alloc&) {
      out_of_memory = true;
    }
  });
  if (out_of_memory) throw std::bad_alloc();
}

}  // namespace tenon::cpu
