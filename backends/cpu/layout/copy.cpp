#include "layout/copy.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>
#include <optional>

#include "float_environment.hpp"
#include "layout/job_copy.hpp"
#include "layout/tile_copier.hpp"

namespace tenon::cpu {
namespace {

/// What one core reads and writes, roughly.
constexpr std::int64_t bits_per_nanosecond = 1024;

/// About the second-level cache of a core or two.
constexpr std::int64_t core_cache_bytes = 1 << 20;

bool is_one_run(const CopyJob& job) {
  return job.shape.rank == 1 && job.destination.strides[0] == 1 &&
         (job.source.offset % 2 == 0 || !is_packed(job.source.dtype));
}

/// The outermost axis that shares out about as well as any. Threads must not write in turns to
/// neighbouring cache lines, and should not all read the same ones, as they would with channels.
int axis_to_slice(const CopyJob& job, std::int64_t threads) {
  constexpr std::int64_t min_written_bits = 8 * 2048;
  int best = 0;
  double best_speed = 0;
  for (int axis = 0; axis < job.shape.rank; ++axis) {
    const std::int64_t items = (job.shape.extents[axis] + threads - 1) / threads;
    if (axis > 0 &&
        items * job.destination.strides[axis] * bits_of(job.destination.dtype) < min_written_bits)
      break;
    const std::int64_t read_bits =
        items * std::abs(job.source.strides[axis]) * bits_of(job.source.dtype);
    const double share = read_bits != 0 && read_bits < 8 * cache_line ? 0.6 : 1;
    const double speed =
        share * static_cast<double>(job.shape.extents[axis]) / static_cast<double>(items);
    if (speed > 1.1 * best_speed) {
      best = axis;
      best_speed = speed;
    }
  }
  return best;
}

/// Runs `body`, and notes the one error that it may have.
template <class Body>
void note_failure(std::atomic<bool>& out_of_memory, Body body) noexcept {
  try {
    body();
  } catch (const std::bad_alloc&) {
    out_of_memory = true;
  }
}

}  // namespace

/// A short job, cut along one axis. Each thread plans its own slice, so it needs only this from the
/// caller's cache.
struct CopyEngine::Slices {
  static void copy(void* context, std::int64_t begin, std::int64_t end) noexcept {
    Slices& slices = *static_cast<Slices*>(context);
    JobCopy slice(slices.job);
    for (int axis = 0; axis < slices.job.shape.rank; ++axis) {
      slice.extents[axis] = slices.axes[axis].extent;
      slice.in[axis] = slices.axes[axis].in;
      slice.out[axis] = slices.axes[axis].out;
    }
    const Axis cut = slices.axes[slices.axis];
    const std::int64_t first = begin * slices.granule;
    const bool is_last = (end + 1) * slices.granule > cut.extent;
    slice.extents[slices.axis] = (is_last ? cut.extent : end * slices.granule) - first;
    slice.job.source.offset += first * cut.in;
    slice.job.destination.offset += first * cut.out;
    note_failure(slices.out_of_memory,
                 [&] { slices.engine->copy_serial(slice.job, *slices.converter, slices.level); });
  }

  CopyEngine* engine;
  const Converter* converter;
  CopyJob job;
  CacheLevel level;
  int axis;
  std::int64_t granule;
  std::atomic<bool> out_of_memory{false};
  Axis axes[max_rank];
};

CopyEngine::CopyEngine(const InstructionSet& instructions, ThreadPool& threads,
                       std::int64_t cache_bytes)
    : kernels_(*instructions.layout),
      converters_(instructions),
      threads_(threads),
      cache_bytes_(cache_bytes) {}

void CopyEngine::copy(const CopyJob& job) {
  const Converter& converter = converters_.get(job.source.dtype, job.destination.dtype, job.clamp);
  std::int64_t count = job.shape.extents[0];
  for (int axis = 1; axis < job.shape.rank; ++axis) count *= job.shape.extents[axis];
  if (count * converter.cost() < ThreadPool::min_parallel_nanoseconds * bits_per_nanosecond / 2) {
    return copy_serial(job, converter, CacheLevel::l2);
  }
  copy_large(job, converter, count);
}

void CopyEngine::fill(const FillJob& job) {
  static constexpr std::int64_t zero_strides[max_rank] = {};
  CopyJob repeat;
  repeat.shape = job.shape;
  repeat.source = {job.destination.dtype, const_cast<unsigned char*>(job.value), 0, zero_strides};
  repeat.destination = job.destination;
  is_packed(job.destination.dtype) ? copy(AsBytes(repeat).job) : copy(repeat);
}

[[gnu::noinline]] void CopyEngine::copy_large(const CopyJob& job, const Converter& converter,
                                              std::int64_t count) {
  const int in_bits = bits_of(job.source.dtype);
  std::int64_t distinct_reads = 1;
  for (int axis = 0; axis < job.shape.rank; ++axis) {
    if (job.source.strides[axis] != 0) distinct_reads *= job.shape.extents[axis];
  }
  const std::int64_t touched =
      (distinct_reads * in_bits + count * bits_of(job.destination.dtype)) / 8;
  const CacheLevel level = touched > cache_bytes_       ? CacheLevel::memory
                           : touched > core_cache_bytes ? CacheLevel::l3
                                                        : CacheLevel::l2;
  const int last = job.shape.rank - 1;
  const bool moves_runs = job.destination.strides[last] == 1 && (job.source.strides[last] | 1) == 1;
  const std::int64_t bits = count * converter.cost() - (count - distinct_reads) * in_bits;
  const std::int64_t nanoseconds = bits * (moves_runs ? 1 : 2) / bits_per_nanosecond;
  // With several axes, each thread has a plan to make, and reads near the others.
  if (threads_.threads_for(last > 0 && distinct_reads > 1 ? nanoseconds / 2 : nanoseconds) == 1)
    return copy_serial(job, converter, level);
  if (try_slices(job, converter, level, nanoseconds)) return;
  if (ThreadPool::is_short(nanoseconds, 2)) return copy_serial(job, converter, level);
  copy_in_tiles(job, converter, level, nanoseconds);
}

bool CopyEngine::try_slices(const CopyJob& job, const Converter& converter, CacheLevel level,
                            std::int64_t nanoseconds) {
  const std::int64_t threads = threads_.threads_for(nanoseconds);
  const int cut_axis = job.shape.rank > 1 ? axis_to_slice(job, threads) : 0;
  if (!ThreadPool::is_short(nanoseconds, std::min(threads, job.shape.extents[cut_axis])))
    return false;
  alignas(cache_line) Slices
      slices;  // NOLINT(cppcoreguidelines-pro-type-member-init): the unused axes stay unwritten.
  slices.engine = this;
  slices.converter = &converter;
  slices.job = job;
  slices.level = level;
  slices.axis = cut_axis;
  for (int axis = 0; axis < job.shape.rank; ++axis) {
    slices.axes[axis] = {job.shape.extents[axis], job.source.strides[axis],
                         job.destination.strides[axis]};
  }
  // Whole cache lines on both sides where the axis allows that, and always whole bytes.
  const Axis cut = slices.axes[slices.axis];
  const std::int64_t out_bits = cut.out * bits_of(job.destination.dtype);
  const std::int64_t in_bits = std::abs(cut.in) * bits_of(job.source.dtype);
  const std::int64_t item_bits = in_bits != 0 ? std::min(in_bits, out_bits) : out_bits;
  const std::int64_t per_line = 8 * cache_line >> std::min(log2_of(item_bits), 9);
  slices.granule = cut.extent >= 4 * per_line * threads ? per_line : out_bits < 8 ? 2 : 1;
  const bool is_done = threads_.try_share(cut.extent >> log2_of(slices.granule), threads,
                                          nanoseconds, Slices::copy, &slices);
  if (slices.out_of_memory) throw std::bad_alloc();
  return is_done;
}

void CopyEngine::copy_serial(const CopyJob& job, const Converter& converter, CacheLevel level) {
  if (is_one_run(job) && level != CacheLevel::memory) {
    const Byte* const in = address_of(job.source);
    Byte* const out = address_of(job.destination);
    const std::int64_t count = job.shape.extents[0];
    if (job.source.strides[0] == 1) {
      if (converter.keeps_bits()) return converter.run(in, out, count, false);
      const DefaultFloatEnvironment environment;
      return converter.run(in, out, count, false);
    }
    const std::int64_t unit = bits_of(job.source.dtype) / 8;
    const RowKernel kernel = kernels_.row_kernel(unit, job.source.strides[0] * unit, count);
    if (kernel != nullptr && converter.keeps_bits())
      return kernel(in, out, one_row, count * unit, false);
  }
  if (converter.keeps_bits() || !try_gathering_whole(job, converter))
    copy_in_tiles(job, converter, level, 0);
}

/// A small result with no gaps is converted as one run, however short the rows that it is gathered
/// in.
[[gnu::noinline]] bool CopyEngine::try_gathering_whole(const CopyJob& job,
                                                       const Converter& converter) {
  constexpr std::int64_t max_bytes = 8 << 10;
  const DType dtype = job.source.dtype;
  std::int64_t count = 1;
  for (int axis = job.shape.rank - 1; axis >= 0; count *= job.shape.extents[axis--]) {
    if (job.destination.strides[axis] != count) return false;
  }
  if (is_packed(dtype) || count * bits_of(dtype) > 8 * max_bytes) return false;
  alignas(cache_line) Byte gathered[max_bytes];
  CopyJob gather = job;
  gather.destination = {dtype, gathered, 0, job.destination.strides};
  copy_in_tiles(gather, converters_.get(dtype, dtype, false), CacheLevel::l2, 0);
  const DefaultFloatEnvironment environment;
  converter.run(gathered, address_of(job.destination), count, false);
  return true;
}

[[gnu::noinline]] void CopyEngine::copy_in_tiles(const CopyJob& job, const Converter& converter,
                                                 CacheLevel level, std::int64_t nanoseconds) {
  const bool packed = is_packed(job.source.dtype);
  if (packed && converter.keeps_bits() && reads_whole_bytes(job)) {
    return copy_in_tiles(AsBytes(job).job, converters_.get(DType::u8, DType::u8, false), level,
                         nanoseconds);
  }
  // Four-bit codes that stay as they are pass through the tiles as integers.
  const bool as_codes = packed && converter.keeps_bits();
  const DType read = as_codes ? DType::u4 : job.source.dtype;
  const DType written = as_codes ? DType::u4 : job.destination.dtype;
  const Converter& gathered =
      packed ? converters_.get(unpacked(read), written, job.clamp) : converter;
  const Converter* const unpack = packed ? &converters_.get(read, unpacked(read), false) : nullptr;
  TileJob tiles(job, kernels_, {converter, gathered, unpack}, level);

  const auto copy_tiles = [](void* context, std::int64_t begin, std::int64_t end) noexcept {
    TileJob& shared = *static_cast<TileJob*>(context);
    std::optional<DefaultFloatEnvironment> environment;
    if (!shared.converters.direct.keeps_bits()) environment.emplace();
    note_failure(shared.out_of_memory, [&] { TileCopier(shared).copy_tiles(begin, end); });
    if (shared.plan.stream) finish_streaming();
  };
  const std::int64_t count = tiles.plan.tile_count();
  if (nanoseconds == 0) {
    copy_tiles(&tiles, 0, count);
  } else {
    threads_.cover(count, count / (nanoseconds / ThreadPool::task_nanoseconds), copy_tiles, &tiles);
  }
  if (tiles.out_of_memory) throw std::bad_alloc();
}

}  // namespace tenon::cpu
