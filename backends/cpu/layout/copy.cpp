#include "layout/copy.hpp"

#include <algorithm>
#include <new>
#include <optional>

#include "float_environment.hpp"
#include "layout/tile_copier.hpp"

namespace tenon::cpu {
namespace {

/// Read and written by one core, roughly.
constexpr std::int64_t bytes_per_microsecond = 110'000;

/// In microseconds. Less does not repay a hand-over to another thread.
constexpr std::int64_t least_shared_work = 2;
constexpr std::int64_t least_shared_bytes = least_shared_work * bytes_per_microsecond;

/// About the second-level cache of a core or two.
constexpr std::int64_t core_cache_bytes = 1 << 20;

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

void copy_bands(void* context, std::int64_t begin, std::int64_t end) noexcept {
  TileJob& job = *static_cast<TileJob*>(context);
  try {
    std::optional<DefaultFloatEnvironment> environment;
    if (!job.converters.direct.keeps_bits()) environment.emplace();
    TileCopier(job).copy_tiles(begin * job.tiles_per_band, end * job.tiles_per_band);
  } catch (const std::bad_alloc&) {
    job.out_of_memory = true;
  }
  if (job.plan.stream) finish_streaming();
}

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
  if (!is_one_run || count * converter.cost() / 8 >= least_shared_bytes) {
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
      2 * count * unit < least_shared_bytes) {
    if (const RowKernel kernel = kernels_.row_kernel(unit, 0, count)) {
      return kernel(job.value, address_of(job.destination), one_row, count * unit, false);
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
  const Reach reach = touched > cache_bytes_       ? Reach::memory
                      : touched > core_cache_bytes ? Reach::shared_cache
                                                   : Reach::core_cache;
  const Converter* const unpack = packed ? &converters_.get(read, unpacked(read), false) : nullptr;
  TileJob tiles(job, kernels_, {converter, gathered, unpack}, reach);
  Plan& plan = tiles.plan;

  const bool reads_runs = plan.gather == Gather::none || plan.row_kernel != nullptr;
  const std::int64_t cost = converter.cost() + (reads_runs ? 0 : 2 * bits_of(from));
  const std::int64_t work = count * cost / 8 / bytes_per_microsecond;
  if (work < least_shared_work) {
    copy_bands(&tiles, 0, plan.tile_count());
  } else {
    tiles.tiles_per_band = plan.balance(std::min<std::int64_t>(threads_.thread_count(), work));
    threads_.share(plan.tile_count() / tiles.tiles_per_band, work, copy_bands, &tiles);
  }
  if (tiles.out_of_memory) throw std::bad_alloc();
}

}  // namespace tenon::cpu
