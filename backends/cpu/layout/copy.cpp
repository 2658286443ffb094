// Shares a copy among the threads, by one of three rules:
// - A small job stays on this thread, and needs no plan if it is one run.
// - A job that fits the caches is cut along one axis, and each thread plans its own slice. That is
//   quicker than reading a plan from the caller's cache, and keeps the threads' stores apart.
// - Any other, or one whose axes are too short for that, is planned once and shared by tiles.
#include "layout/copy.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "layout/job_copy.hpp"
#include "layout/tile_copier.hpp"

namespace tenon::cpu {
namespace {

/// Elements that change places take about twice as long as runs.
constexpr std::int64_t strided_slowdown = 2;

/// The outermost axis that divides about as evenly as any. Threads must not write in turns to
/// neighbouring cache lines, and should not all read the same ones, as they would with channels.
int axis_to_slice(const CopyJob& job, std::int64_t threads) {
  constexpr std::int64_t min_written_bits = 8 * 2048;
  constexpr std::int64_t percent_with_shared_lines = 60;
  constexpr std::int64_t min_percent_of_best = 110;  // For an inner axis to be preferred.
  int best = 0;
  std::int64_t best_speed = 0;
  for (int axis = 0; axis < job.shape.rank; ++axis) {
    const std::int64_t items = (job.shape.extents[axis] + threads - 1) / threads;
    if (axis > 0 &&
        items * job.destination.strides[axis] * bits_of(job.destination.dtype) < min_written_bits)
      break;
    const std::int64_t read_bits =
        items * std::abs(job.source.strides[axis]) * bits_of(job.source.dtype);
    const std::int64_t percent =
        read_bits != 0 && read_bits < 8 * cache_line ? percent_with_shared_lines : 100;
    const std::int64_t speed = percent * job.shape.extents[axis] / items;
    if (100 * speed > min_percent_of_best * best_speed) {
      best = axis;
      best_speed = speed;
    }
  }
  return best;
}

/// An element's cost. The gaps of a stepped destination move with their cache lines.
std::int64_t bits_per_element(const CopyJob& job, const Converter& converter) {
  const std::int64_t gap = job.destination.strides[job.shape.rank - 1] - 1;
  return converter.cost() +
         (gap == 0 ? 0
                   : std::min(std::min(gap, cache_line) * bits_of(job.destination.dtype),
                              8 * cache_line));
}

bool is_small(const CopyJob& job, const Converter& converter) {
  const std::int64_t bits = count_of(job.shape) * bits_per_element(job, converter);
  return !Cost(nanoseconds_to_move(bits * strided_slowdown / 8)).is_worth_sharing();
}

}  // namespace

/// It holds the job by value, so that a worker gets all of it in one prefetch.
struct CopyEngine::Slices {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the unused axes stay unwritten.
  Slices(CopyEngine& owner, const CopyJob& whole, const Converter& chosen, CacheLevel job_level,
         const Schedule& schedule, bool is_one_value)
      : engine(owner),
        converter(chosen),
        job(whole),
        level(job_level),
        axis(job.shape.rank > 1 ? axis_to_slice(job, schedule.threads) : 0) {
    for (int i = 0; i < job.shape.rank; ++i)
      axes[i] = {job.shape.extents[i], job.source.strides[i], job.destination.strides[i]};
    if (is_one_value) {
      std::memcpy(value, address_of(job.source), bits_of(job.source.dtype) / 8);
      job.source = {job.source.dtype, value};
    }
    // Whole cache lines on both sides where the axis allows that, and always whole bytes.
    const std::int64_t out_bits = axes[axis].out * bits_of(job.destination.dtype);
    const std::int64_t in_bits = std::abs(axes[axis].in) * bits_of(job.source.dtype);
    const std::int64_t item_bits = in_bits != 0 ? std::min(in_bits, out_bits) : out_bits;
    const auto items_in = [&](std::int64_t lines) {
      return std::max<std::int64_t>(lines * 8 * cache_line >> log2_of(item_bits), 1);
    };
    constexpr std::int64_t min_slice_lines = 4;
    granule = axes[axis].extent >= min_slice_lines * items_in(1) * schedule.threads ? items_in(1)
              : out_bits < 8                                                        ? 2
                                                                                    : 1;
    // Each chunk is a job of its own, which needs long runs.
    constexpr std::int64_t min_chunk_lines = 32;
    if (schedule.is_dynamic) granule = items_in(min_chunk_lines);
  }

  std::int64_t count() const { return axes[axis].extent >> log2_of(granule); }

  void operator()(std::int64_t begin, std::int64_t end) const {
    JobCopy slice(job);
    for (int i = 0; i < job.shape.rank; ++i) {
      slice.extents[i] = axes[i].extent;
      slice.in[i] = axes[i].in;
      slice.out[i] = axes[i].out;
    }
    const std::int64_t first = begin * granule;
    slice.extents[axis] = (end == count() ? axes[axis].extent : end * granule) - first;
    slice.job.source.offset += first * axes[axis].in;
    slice.job.destination.offset += first * axes[axis].out;
    if (begin != 0 && level == CacheLevel::l2 && job.shape.rank > 1) {
      // The hardware prefetches a thread's strided stores beyond its slice, and so takes the start
      // of the next one.
      constexpr std::int64_t max_taken_bytes = 16 << 10;
      const std::int64_t bytes =
          slice.extents[axis] * axes[axis].out * bits_of(job.destination.dtype) / 8;
      prefetch_to_write(address_of(slice.job.destination), std::min(bytes, max_taken_bytes));
    }
    engine.copy_serial(slice.job, converter, level);
  }

  CopyEngine& engine;
  const Converter& converter;
  CopyJob job;
  CacheLevel level;
  int axis;
  std::int64_t granule;
  Byte value[bits_of(DType::c128) / 8];  ///< Of a fill.
  Axis axes[max_rank];
};

CopyEngine::CopyEngine(const InstructionSet& instructions, ThreadPool& threads)
    : kernels_(*instructions.layout), converters_(instructions), threads_(threads) {}

void CopyEngine::copy(const CopyJob& job) {
  const Converter& converter = converter_of(job);
  is_small(job, converter) ? copy_serial(job, converter, CacheLevel::l2)
                           : copy_large(job, converter);
}

bool CopyEngine::is_small_and_strided(const CopyJob& job) {
  const Converter& converter = converter_of(job);
  return job.shape.rank > 1 && converter.keeps_bits() && is_small(job, converter);
}

void CopyEngine::fill(const FillJob& job) {
  static constexpr std::int64_t zero_strides[max_rank] = {};
  CopyJob repeat;
  repeat.shape = job.shape;
  repeat.source = {job.destination.dtype, const_cast<unsigned char*>(job.value), 0, zero_strides};
  repeat.destination = job.destination;
  is_packed(job.destination.dtype) ? copy(AsBytes(repeat).job) : copy(repeat);
}

[[gnu::noinline]] void CopyEngine::copy_large(const CopyJob& job, const Converter& converter) {
  const std::int64_t count = count_of(job.shape);
  const Tuning& tuning = threads_.tuning();
  const int in_bits = bits_of(job.source.dtype);
  std::int64_t distinct_reads = 1;
  for (int axis = 0; axis < job.shape.rank; ++axis) {
    if (job.source.strides[axis] != 0) distinct_reads *= job.shape.extents[axis];
  }
  const std::int64_t touched =
      (distinct_reads * in_bits + count * bits_of(job.destination.dtype)) / 8;
  const CacheLevel level = touched > tuning.l3_bytes   ? CacheLevel::memory
                           : touched > tuning.l2_bytes ? CacheLevel::l3
                                                       : CacheLevel::l2;
  // A repeated element is read once.
  const int last = job.shape.rank - 1;
  const bool moves_runs = job.destination.strides[last] == 1 && (job.source.strides[last] | 1) == 1;
  const std::int64_t bits =
      count * bits_per_element(job, converter) - (count - distinct_reads) * in_bits;
  const Cost cost{nanoseconds_to_move(bits * (moves_runs ? 1 : strided_slowdown) / 8),
                  last > 0 && distinct_reads > 1 ? Tuning::copy_setup : 0};
  const Schedule schedule = Schedule::of(tuning, count, cost);
  if (schedule.threads == 1) return copy_serial(job, converter, level);
  alignas(cache_line) const Slices slices(*this, job, converter, level, schedule,
                                          distinct_reads == 1 && in_bits >= 8);
  constexpr std::int64_t min_chunks_per_thread = 8;
  const bool divides = schedule.is_dynamic
                           ? level != CacheLevel::memory &&
                                 slices.count() >= min_chunks_per_thread * schedule.threads
                           : slices.count() > schedule.threads / 2;
  divides ? threads_.parallel_for(slices.count(), cost, slices)
          : copy_in_tiles(job, converter, level, cost);
}

void CopyEngine::copy_serial(const CopyJob& job, const Converter& converter, CacheLevel level) {
  // Only a plan has streaming stores.
  if (level != CacheLevel::memory && try_one_run(job, converter, level)) return;
  const bool is_done = converter.keeps_bits() ? level == CacheLevel::l2 && try_matrix(job)
                                              : try_gathering_whole(job, converter);
  if (!is_done) copy_in_tiles(job, converter, level, 0);
}

void CopyEngine::copy_rows(const Byte* in, const std::int64_t* in_rows, Byte* out,
                           const std::int64_t* out_rows, std::int64_t count, std::int64_t bytes,
                           bool stream) const {
  const TileOffsets rows{count, 1, in_rows, &no_offset, out_rows, rows_in_flight(bytes)};
  const RowKernel kernel = kernels_.row_kernel(1, 1, bytes);
  kernel != nullptr ? kernel(in, out, rows, bytes, stream)
                    : kernels_.gather_kernel(bytes)(in, out, rows, bytes, 0);
}

/// One call of one kernel: planning would take longer than a small copy or fill does.
inline bool CopyEngine::try_one_run(const CopyJob& job, const Converter& converter,
                                    CacheLevel level) const {
  if (job.shape.rank != 1 || job.destination.strides[0] != 1 ||
      (job.source.offset % 2 != 0 && is_packed(job.source.dtype))) {
    return false;
  }
  const Byte* const in = address_of(job.source);
  Byte* const out = address_of(job.destination);
  const std::int64_t count = job.shape.extents[0];
  if (job.source.strides[0] == 1)
    return converter.run(in, out, count, false, level == CacheLevel::l2 ? 0 : bytes_ahead), true;
  const std::int64_t unit = bits_of(job.source.dtype) / 8;
  const std::int64_t step = job.source.strides[0] * unit;
  if (!converter.keeps_bits() || unit == 0) return false;
  constexpr std::int64_t max_single_moves = 16;
  if (count <= max_single_moves)
    return kernels_.step_kernel(unit)(in, step, out, unit, count, unit), true;
  const RowKernel kernel = kernels_.row_kernel(unit, step, count);
  if (kernel != nullptr) kernel(in, out, one_row, count * unit, false);
  return kernel != nullptr;
}

/// Likewise for two axes, if they have a kernel for rows or are a transposition.
[[gnu::noinline]] bool CopyEngine::try_matrix(const CopyJob& job) const {
  const std::int64_t size = bits_of(job.source.dtype) / 8;
  if (job.shape.rank != 2 || job.destination.strides[1] != 1 || size == 0) return false;
  const std::int64_t rows = job.shape.extents[0];
  const std::int64_t columns = job.shape.extents[1];
  const std::int64_t row_step = job.source.strides[0] * size;
  const std::int64_t column_step = job.source.strides[1] * size;
  const RowKernel kernel =
      std::abs(column_step) <= size ? kernels_.row_kernel(size, column_step, columns) : nullptr;
  constexpr std::int64_t max_planes = 4;  // So few are faster to interleave, which takes a plan.
  const bool transposes = kernel == nullptr && row_step == size && columns <= max_offsets &&
                          std::min(rows, columns) > max_planes &&
                          kernels_.can_transpose(size, rows, columns);
  if (rows > max_offsets || (kernel == nullptr && !transposes)) return false;
  OffsetList in;
  OffsetList out;
  transposes ? list_steps(in, 0, column_step, columns) : list_steps(in, 0, row_step, rows);
  list_steps(out, 0, job.destination.strides[0] * size, rows);
  const TileOffsets tile{rows, columns, in, in, out};
  transposes
      ? kernels_.transpose[log2_of(size)](address_of(job.source), address_of(job.destination), tile,
                                          size, size)
      : kernel(address_of(job.source), address_of(job.destination), tile, columns * size, false);
  return true;
}

/// A small contiguous result is converted as one run, since a row that is shorter than a vector
/// would take the converter's slow, padded path.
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
  converter.run(gathered, address_of(job.destination), count, false);
  return true;
}

TileJob CopyEngine::plan_tiles(const CopyJob& job, const Converter& converter, CacheLevel level) {
  const bool packed = is_packed(job.source.dtype);
  if (packed && converter.keeps_bits() && reads_whole_bytes(job))
    return plan_tiles(AsBytes(job).job, converters_.get(DType::u8, DType::u8, false), level);
  // Four-bit codes that stay as they are pass through the tiles as integers.
  const bool as_codes = packed && converter.keeps_bits();
  const DType read = as_codes ? DType::u4 : job.source.dtype;
  const DType written = as_codes ? DType::u4 : job.destination.dtype;
  const Converter& gathered =
      packed ? converters_.get(unpacked(read), written, job.clamp) : converter;
  const Converter* const unpack = packed ? &converters_.get(read, unpacked(read), false) : nullptr;
  return {job, kernels_, {converter, gathered, unpack}, level};
}

[[gnu::noinline]] void CopyEngine::copy_in_tiles(const CopyJob& job, const Converter& converter,
                                                 CacheLevel level, Cost cost) {
  const TileJob tiles = plan_tiles(job, converter, level);
  threads_.parallel_for(tiles.plan.tile_count(), cost, [&](std::int64_t begin, std::int64_t end) {
    copy_tiles(tiles, begin, end);
  });
}

}  // namespace tenon::cpu
