#include "layout/plan.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace tenon::cpu {
namespace {

/// Enough work to hide a tile's set-up, and little enough to share among threads.
constexpr std::int64_t direct_tile_bytes = 32 << 10;

/// The buffer stays in the first-level cache, beside the source and the destination.
constexpr std::int64_t buffered_tile_bytes = 8 << 10;

/// A two-dimensional tile takes more axes until its runs are this long.
constexpr std::int64_t wanted_run_bytes = 512;

Blocks cut(std::int64_t total, std::int64_t size) {
  if (total < size + size / 2 + 1) return {total, 1, total};
  return {size, (total + size / 2) / size, total};
}

/// Whether `axis` moves between the source elements that are `step` apart.
bool shares_lines(const Axis& axis, std::int64_t step) {
  return axis.in != 0 && std::abs(axis.in) < step;
}

/// The axes that have no group yet, in the destination's order, fastest first. Their `out` steps
/// are still in elements.
class Planner {
 public:
  Planner(Plan& plan, const CopyJob& job, const LayoutKernels& kernels, bool converts)
      : plan_(plan),
        kernels_(kernels),
        converts_(converts),
        out_bits_(bits_of(job.destination.dtype)),
        out_address_(
            static_cast<std::int64_t>((reinterpret_cast<std::uintptr_t>(job.destination.memory) +
                                       job.destination.offset * out_bits_ / 8) %
                                      cache_line)) {
    do {
      const int axis = job.shape.rank - 1 - count_;
      axes_[count_] = {job.shape.extents[axis], job.source.strides[axis] * plan.element_bytes,
                       job.destination.strides[axis]};
    } while (++count_ < job.shape.rank);
  }

  /// The first rule that applies. They go from the fewest instructions for each byte to the most.
  void choose() {
    if (try_runs() || try_interleave() || try_deinterleave() || try_shuffle()) return;
    // From here on, a short run moves as one unit.
    start_columns(starts_with_run() && !plan_.packed_source ? take(0).extent : 1);
    if (!try_deinterleave() && !try_steps()) choose_tiles();
  }

 private:
  Axis take(int position) {
    Axis axis = axes_[position];
    --count_;
    for (int i = position; i < count_; ++i) std::swap(axes_[i], axes_[i + 1]);
    axis.out = axis.out * out_bits_ / 8;
    return axis;
  }

  bool starts_with_run() const { return axes_[0].in == plan_.element_bytes && axes_[0].out == 1; }

  /// Whether each run of the destination is whole cache lines, and so can be streamed in any order.
  bool writes_whole_lines() const {
    std::int64_t bits = out_address_ * 8 | axes_[0].extent * out_bits_;
    for (int i = 1; i < count_; ++i) bits |= axes_[i].out * out_bits_;
    return bits % (8 * cache_line) == 0 && axes_[0].extent * out_bits_ >= 2 * 8 * cache_line;
  }

  /// Once the axis of a unit, if any, has been taken.
  void start_columns(std::int64_t unit) {
    plan_.unit = unit;
    out_step_ = axes_[0].out;
    if (out_step_ != unit) plan_.out_gap_step = out_step_ * out_bits_ / 8;
  }

  void set_gather(Gather gather) {
    plan_.gather = gather;
    // Only the row kernels can stream, and units with gaps between them cannot be streamed.
    plan_.buffered =
        converts_ || (plan_.stream && plan_.row_kernel == nullptr && plan_.out_gap_step == 0);
  }

  /// The axis with the smallest source step other than 0, or else the first.
  int fastest_in_source() const {
    const auto distance = [&](int i) {
      return static_cast<std::uint64_t>(std::abs(axes_[i].in)) - 1;
    };
    int fastest = 0;
    for (int i = 1; i < count_; ++i) fastest = distance(i) < distance(fastest) ? i : fastest;
    return fastest;
  }

  bool fills_vectors(const Axis& axis) const {
    return !plan_.packed_source && kernels_.is_lane_size(plan_.unit_bytes()) &&
           axis.extent * plan_.unit_bytes() >= kernels_.vector_bytes;
  }

  RowKernel row_kernel() const {
    return kernels_.row_kernel(plan_.unit_bytes(), axes_[0].in, axes_[0].extent);
  }

  /// Whether a row's vector loads are worth their cache lines: they use a quarter of each or more,
  /// or no other axis would use more.
  bool reads_densely() const {
    return std::abs(axes_[0].in) <= 4 * plan_.unit_bytes() || fastest_in_source() == 0;
  }

  /// Runs that are long enough to hide a kernel's call and its partial vectors. Four-bit ones have
  /// no other fast way, and whole cache lines stream with no buffer.
  bool try_runs() {
    constexpr std::int64_t min_packed_run = 32;
    constexpr std::int64_t min_copied_run_bytes = 512;
    const std::int64_t min_bytes = plan_.packed_source ? min_packed_run
                                   : converts_         ? min_converted_run_bytes
                                                       : min_copied_run_bytes;
    const bool is_long = axes_[0].extent * plan_.element_bytes >= min_bytes;
    if (!starts_with_run() || !(count_ == 1 || is_long || (plan_.stream && writes_whole_lines())))
      return false;
    if (!converts_ && !plan_.packed_source) plan_.row_kernel = row_kernel();
    return choose_rows(plan_.row_kernel != nullptr ? Gather::step : Gather::none), true;
  }

  /// Instruction sets store 2 to 4 vectors interleaved, in a few shuffles or none.
  bool try_interleave() {
    const std::int64_t element = plan_.element_bytes;
    if (count_ < 2 || axes_[0].extent > 4 || axes_[0].out != 1 || axes_[1].out != axes_[0].extent ||
        axes_[1].in != element || std::abs(axes_[0].in) <= element || !fills_vectors(axes_[1])) {
      return false;
    }
    const Axis planes = take(0);
    start_columns(planes.extent);
    plan_.plane_step = planes.in;
    return choose_rows(Gather::interleave), true;
  }

  /// They load them likewise, so that each cache line is read once for all its channels.
  bool try_deinterleave() {
    const std::int64_t unit = plan_.unit_bytes();
    if (count_ < 2 || axes_[0].out != plan_.unit || axes_[0].in > 4 * unit ||
        !fills_vectors(axes_[0]))
      return false;
    const auto is_between = [&](const Axis& axis) { return shares_lines(axis, axes_[0].in); };
    const Axis& channels = axes_[fastest_in_source()];
    if (channels.in != unit || channels.extent * unit != axes_[0].in ||
        std::count_if(axes_, axes_ + count_, is_between) != 1) {
      return false;
    }
    return choose_rows(Gather::deinterleave), true;
  }

  /// One table lookup moves several columns. They are the second axis, with the first as their
  /// parts, or else the first, unless a row kernel would run long enough to beat the lookup.
  bool try_shuffle() {
    if (kernels_.shuffle == nullptr || plan_.packed_source) return false;
    // Two short runs are two plain moves, which a lookup does not beat.
    if (count_ > 1 && axes_[0].out == 1 && try_shuffle(axes_[0], 1, starts_with_run() ? 3 : 2))
      return true;
    const bool is_short = kernels_.has_masks && axes_[0].in != 0 &&
                          axes_[0].extent * plan_.element_bytes < 4 * kernels_.vector_bytes;
    const bool has_row_kernel = axes_[0].out == 1 && !is_short && row_kernel() != nullptr;
    return !starts_with_run() && !has_row_kernel && reads_densely() && try_shuffle({1, 0, 1}, 0, 4);
  }

  bool try_shuffle(const Axis& parts, int column_axis, std::int32_t min_at_once) {
    const std::int64_t element = plan_.element_bytes;
    Axis columns = axes_[column_axis];
    // Without masks, a row's ends go byte by byte.
    if (columns.extent * parts.extent * element < 4 * cache_line && !kernels_.has_masks)
      return false;
    columns.out = (converts_ ? parts.extent : columns.out) * element;
    plan_.shuffle = fit_shuffle(kernels_, element, parts, columns);
    if (plan_.shuffle.columns_at_once < min_at_once) return false;
    start_columns(column_axis == 1 ? take(0).extent : 1);
    return choose_rows(Gather::shuffle), true;
  }

  /// Evenly spaced units need no table of offsets, if a row is long enough to hide its call.
  bool try_steps() {
    if (plan_.packed_source) return false;
    const RowKernel kernel = plan_.out_gap_step == 0 ? row_kernel() : nullptr;
    constexpr std::int64_t min_units = 32;
    const bool is_long = kernel != nullptr || axes_[0].extent >= min_units ||
                         axes_[0].extent * plan_.unit_bytes() >= 2 * cache_line;
    // Units of several cache lines waste none. From the third-level cache they come faster in rows,
    // whose tiles take whole runs of the source, than in square tiles.
    const bool moves_lines =
        plan_.level == CacheLevel::l3 && !converts_ && plan_.unit_bytes() >= 2 * cache_line;
    if (count_ > 1 && !(is_long && (reads_densely() || moves_lines))) return false;
    plan_.row_kernel = kernel;
    return choose_rows(Gather::step), true;
  }

  /// For gathers that take a row at a time.
  void choose_rows(Gather gather) {
    set_gather(gather);
    const bool writes_lines = plan_.stream && axes_[0].out == 1 && writes_whole_lines();
    plan_.columns.append(take(0));
    // Channels that share their cache lines are taken from them in one tile.
    const std::int64_t step = std::abs(plan_.columns.first().in);
    for (int i = 0; i < count_;) {
      shares_lines(axes_[i], step) ? plan_.rows.append(take(i)) : static_cast<void>(++i);
    }
    const std::int64_t channels = std::min(plan_.rows.count(), max_offsets / 2);
    // Streaming stores cost the same in any order, and loads do not.
    const bool follows_source = writes_lines && step == plan_.element_bytes;
    while (count_ > 0) plan_.rows.append(take(follows_source ? fastest_in_source() : 0));

    // Nothing is loaded while a buffer is streamed out, so short turns keep the prefetchers busy.
    constexpr std::int64_t streamed_plane_bytes = 2 << 10;
    const bool moves_planes = gather == Gather::interleave || gather == Gather::deinterleave;
    const std::int64_t buffered_bytes =
        plan_.stream && moves_planes && !converts_ ? streamed_plane_bytes : buffered_tile_bytes;
    const bool is_buffered = plan_.buffered && (gather != Gather::none || plan_.packed_source);
    const std::int64_t tile_bytes = is_buffered ? buffered_bytes : direct_tile_bytes;
    if (is_one_tile(tile_bytes)) return;
    const std::int64_t units = tile_bytes / plan_.unit_bytes() / channels;
    // Kernels of whole vectors need one even in a block that is half as wide.
    const std::int64_t min_width = plan_.unit_bytes() <= 32 ? 4 * cache_line
                                   : plan_.buffered         ? 2
                                                            : 4;
    const std::int64_t width =
        std::max(units & (units >= cache_line ? -cache_line : -2), min_width);
    plan_.column_blocks = cut(plan_.columns.count(), width);
    const std::int64_t height =
        std::clamp<std::int64_t>(units / plan_.column_blocks.size, 1, max_offsets / 2 / channels);
    plan_.row_blocks = cut(plan_.rows.count(), channels * height);
    if (plan_.level != CacheLevel::l2 && step != 0) choose_prefetch_distance(channels);
  }

  /// Short rows prefetch a later row, and long ones along themselves.
  void choose_prefetch_distance(std::int64_t channels) {
    const std::int64_t step = std::abs(plan_.columns.first().in);
    const std::int64_t row_bytes = plan_.columns.count() * step >> (plan_.packed_source ? 1 : 0);
    if (plan_.column_blocks.count == 1 && row_bytes <= 4 * bytes_ahead) {
      plan_.rows_ahead = std::min(channels * rows_in_flight(row_bytes), rows_in_flight(1));
    } else {
      plan_.bytes_ahead = plan_.columns.first().in < 0 ? -bytes_ahead : bytes_ahead;
    }
  }

  /// Saves a small job the divisions.
  bool is_one_tile(std::int64_t tile_bytes) {
    plan_.column_blocks = {plan_.columns.count(), 1, plan_.columns.count()};
    plan_.row_blocks = {plan_.rows.count(), 1, plan_.rows.count()};
    return plan_.rows.count() * plan_.columns.count() * plan_.unit_bytes() <= tile_bytes &&
           plan_.rows.count() <= max_offsets &&
           (plan_.columns.count() <= max_offsets || !plan_.lists_columns());
  }

  bool columns_can_grow() const {
    return count_ > 0 && axes_[0].out == plan_.columns.count() * out_step_;
  }

  /// The axis that continues the rows' run in the source, or -1.
  int next_row_axis() const {
    for (int i = 0; i < count_; ++i) {
      if (axes_[i].in == plan_.rows.count() * plan_.unit_bytes()) return i;
    }
    return -1;
  }

  /// Grows both sides' runs in turn, the shorter first. False, with nothing changed, if they stay
  /// too short for vectors.
  bool try_transposition(std::int64_t wanted) {
    if (!kernels_.is_lane_size(plan_.unit_bytes()) || plan_.out_gap_step != 0) return false;
    const int count_before = count_;
    Axis before[max_rank];
    std::copy_n(axes_, count_, before);
    plan_.columns.append(take(0));
    for (;;) {
      const int next = plan_.rows.count() < wanted ? next_row_axis() : -1;
      const bool widens = plan_.columns.count() < wanted && columns_can_grow();
      if (next < 0 && !widens) break;
      if (next >= 0 && (!widens || plan_.rows.count() <= plan_.columns.count())) {
        plan_.rows.append(take(next));
      } else {
        plan_.columns.append(take(0));
      }
    }
    constexpr std::int64_t min_units = 64;
    const bool hides_call = count_ == 0 || plan_.rows.count() * plan_.columns.count() >= min_units;
    if (hides_call &&
        kernels_.can_transpose(plan_.unit_bytes(), plan_.rows.count(), plan_.columns.count()))
      return true;
    count_ = count_before;
    std::copy_n(before, count_, axes_);
    plan_.rows.clear();
    plan_.columns.clear();
    return false;
  }

  /// Two-dimensional tiles use whole cache lines on both sides: by transposing in registers, or
  /// else unit by unit from a table of offsets.
  void choose_tiles() {
    const std::int64_t unit_bytes = plan_.unit_bytes();
    // The hardware prefetches columns that share cache lines, if they go on for long enough.
    const std::int64_t step = std::abs(axes_[0].in);
    const bool reads_one_run = step < cache_line && step * axes_[0].extent >= bytes_ahead;
    if (try_transposition(wanted_run_bytes >> log2_of(unit_bytes))) {
      // Ordinary stores are fast enough for as many rows as the hardware prefetchers follow.
      constexpr std::int64_t prefetched_streams = 16;
      plan_.stream &= plan_.rows.count() > prefetched_streams || !reads_one_run;
      set_gather(Gather::transpose);
      // A tile may have short runs. Then loads need the next tile to continue them, more than
      // stores.
      if (count_ > 0 && plan_.level == CacheLevel::memory)
        plan_.outer.append(take(fastest_in_source()));
      while (count_ > 0) plan_.outer.append(take(0));
    } else {
      set_gather(Gather::table);
      do {
        plan_.columns.append(take(0));
      } while (plan_.columns.count() * unit_bytes < wanted_run_bytes && columns_can_grow());
      while (count_ > 0) plan_.rows.append(take(fastest_in_source()));
    }
    if (plan_.level == CacheLevel::memory) {
      plan_.bytes_ahead = bytes_ahead;
      plan_.prefetches_tiles =
          plan_.buffered && !plan_.packed_source && plan_.out_gap_step == 0 && !reads_one_run;
    }
    if (!is_one_tile(plan_.buffered ? buffered_tile_bytes : direct_tile_bytes)) cut_tiles();
  }

  /// Runs of the source are longer the farther away it is. Those of the destination take the rest.
  void cut_tiles() {
    const std::int64_t unit_bytes = plan_.unit_bytes();
    // `cut` may make the last block half as long again.
    const auto units_in = [&](std::int64_t bytes, std::int64_t least = 2) {
      return std::clamp<std::int64_t>(std::bit_floor<std::uint64_t>(bytes / unit_bytes), least,
                                      max_offsets * 2 / 3);
    };
    constexpr std::int64_t tile_bytes = 128 << 10;
    constexpr std::int64_t band_bytes = buffered_tile_bytes / 2;  // The last may be twice that.
    const std::int64_t run = plan_.level == CacheLevel::memory ? wanted_run_bytes
                             : plan_.level == CacheLevel::l3   ? wanted_run_bytes / 2
                                                               : wanted_run_bytes / 4;
    const std::int64_t height = std::min(plan_.rows.count(), units_in(run, 8));
    plan_.column_blocks = cut(plan_.columns.count(), units_in(std::max(tile_bytes / height, run)));
    plan_.row_blocks =
        cut(plan_.rows.count(), units_in(std::max(tile_bytes / plan_.column_blocks.size, run)));
    const std::int64_t square = plan_.gather == Gather::transpose ? cache_line / unit_bytes : 1;
    plan_.band_rows = std::max(units_in(band_bytes / plan_.column_blocks.size, 1), square);
  }

  Plan& plan_;
  const LayoutKernels& kernels_;
  bool converts_;
  std::int64_t out_bits_;
  std::int64_t out_address_;  ///< Within a cache line.
  std::int64_t out_step_ = 1;
  int count_ = 0;
  Axis axes_[max_rank];
};

}  // namespace

/// Each axis repeats what the faster ones have listed, which takes no branch at their ends.
void AxisGroup::list_from_start(std::int64_t Axis::*side, std::int64_t length,
                                std::int64_t* list) const {
  std::int64_t listed = std::min(axes_[0].extent, length);
  list_steps(list, 0, axes_[0].*side, listed);
  for (int axis = 1; listed < length; ++axis) {
    const std::int64_t period = listed;
    const std::int64_t step = axes_[axis].*side;
    const std::int64_t end = std::min(period * axes_[axis].extent, length);
    for (std::int64_t shift = step; listed < end; shift += step) {
      const std::int64_t count = std::min(period, end - listed);
      for (std::int64_t i = 0; i < count; i += 2) {
        const std::int64_t pair[2] = {list[i] + shift, list[i + 1] + shift};
        std::copy_n(pair, 2, list + listed + i);
      }
      listed += count;
    }
  }
}

void AxisGroup::offsets(std::int64_t begin, std::int64_t length, std::int64_t* in,
                        std::int64_t* out) const {
  if (begin == 0) {
    list_from_start(&Axis::in, length, in);
    if (out != nullptr) list_from_start(&Axis::out, length, out);
    return;
  }
  AxisPosition at(*this);
  at.seek(begin);
  const Axis inner = axes_[0];
  for (std::int64_t done = 0;; at.advance(1)) {
    const std::int64_t run = std::min(inner.extent - at.index[0], length - done);
    list_steps(in + done, at.in, inner.in, run);
    if (out != nullptr) list_steps(out + done, at.out, inner.out, run);
    done += run;
    if (done == length) return;
    at.move(0, -at.index[0]);
  }
}

ShufflePattern fit_shuffle(const LayoutKernels& kernels, std::int64_t element_bytes,
                           const Axis& parts, const Axis& columns) {
  const std::int64_t unit_bytes = parts.extent * element_bytes;
  const std::int64_t out_room = kernels.shuffle_bytes - unit_bytes;
  const std::int64_t in_room =
      2 * kernels.shuffle_bytes - element_bytes - (parts.extent - 1) * std::abs(parts.in);
  if (out_room < columns.out || in_room < std::abs(columns.in) ||
      (columns.out != unit_bytes && !kernels.has_masks)) {
    return {};
  }
  // All of them are small now.
  const auto small = [](std::int64_t value) { return static_cast<std::int32_t>(value); };
  std::int32_t more =
      small(std::min<std::int64_t>(small(out_room) / small(columns.out), columns.extent - 1));
  if (more * std::abs(columns.in) > in_room) more = small(in_room) / small(std::abs(columns.in));
  return {small(element_bytes), small(parts.extent), small(parts.in),
          small(columns.in),    small(columns.out),  more + 1};
}

Plan::Plan(const CopyJob& job, const LayoutKernels& kernels, bool converts, CacheLevel job_level)
    : level(job_level),
      stream(job_level == CacheLevel::memory && kernels.vector_bytes != 0),
      packed_source(is_packed(job.source.dtype)),
      element_bytes((bits_of(job.source.dtype) + 7) / 8) {
  Planner(*this, job, kernels, converts).choose();
  if (!stream || !buffered || column_blocks.count == 1 || out_gap_step != 0 ||
      gather == Gather::none)
    return;
  const std::int64_t line =
      round_up_to_lines(8 * cache_line / bits_of(job.destination.dtype) * element_bytes);
  if (line <= column_blocks.size * unit_bytes()) carried_bytes = line;
}

}  // namespace tenon::cpu
