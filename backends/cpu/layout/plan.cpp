#include "layout/plan.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace tenon::cpu {
namespace {

/// A run this long pays for a call of its own. A shorter one becomes a unit.
constexpr std::int64_t long_run_bytes = 1024;

/// Enough work to hide a tile's set-up, and little enough to share among threads.
constexpr std::int64_t row_tile_bytes = 32 << 10;

Blocks cut(std::int64_t total, std::int64_t size) {
  if (total < size + size / 2 + 1) return {total, 1, total};
  return {size, (total + size / 2) / size, total};
}

/// The axes that have no group yet, in the destination's order, fastest first. Their `out` steps
/// are still in elements.
class Planner {
 public:
  Planner(Plan& plan, const CopyJob& job, const LayoutKernels& kernels)
      : plan_(plan), kernels_(kernels), out_bits_(bits_of(job.destination.dtype)) {
    do {
      const int axis = job.shape.rank - 1 - count_;
      axes_[count_] = {job.shape.extents[axis], job.source.strides[axis] * plan.element_bytes,
                       job.destination.strides[axis]};
    } while (++count_ < job.shape.rank);
  }

  void choose() {
    const Axis inner = axes_[0];
    const bool is_run = inner.in == plan_.element_bytes && inner.out == 1;
    const std::int64_t run_bytes = inner.extent * plan_.element_bytes;
    if (is_run && (count_ == 1 || run_bytes >= (plan_.packed_source ? 32 : long_run_bytes))) {
      return choose_rows(Gather::none);
    }
    if (is_run && !plan_.packed_source) plan_.unit = take(0).extent;
    out_step_ = axes_[0].out;
    if (out_step_ != plan_.unit) plan_.out_gap_step = out_step_ * out_bits_ / 8;

    if (can_interleave()) {
      const Axis planes = take(0);
      plan_.unit = planes.extent;
      plan_.plane_step = planes.in;
      return choose_rows(Gather::interleave);
    }
    if (prefers_steps()) return choose_rows(Gather::step);
    choose_tiles();
  }

 private:
  Axis take(int position) {
    Axis axis = axes_[position];
    --count_;
    for (int i = position; i < count_; ++i) std::swap(axes_[i], axes_[i + 1]);
    axis.out = axis.out * out_bits_ / 8;
    return axis;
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

  bool has_vector_unit() const {
    const std::int64_t bytes = plan_.unit_bytes();
    return kernels_.vector_bytes != 0 && bytes <= 8 && (bytes & (bytes - 1)) == 0 &&
           plan_.out_gap_step == 0;
  }

  bool can_interleave() const {
    return has_vector_unit() && !plan_.packed_source && plan_.unit == 1 && count_ > 1 &&
           axes_[0].extent <= 4 && axes_[1].out == axes_[0].extent &&
           axes_[1].in == plan_.element_bytes &&
           axes_[1].extent * plan_.element_bytes >= kernels_.vector_bytes;
  }

  bool prefers_steps() const {
    if (plan_.packed_source) return false;
    const Axis& inner = axes_[0];
    const bool is_long = inner.extent >= 32 || inner.extent * plan_.unit_bytes() >= 2 * cache_line;
    const bool is_close = std::abs(inner.in) <= 4 * plan_.unit_bytes() && plan_.unit_bytes() < 16;
    return count_ == 1 || (is_long && (is_close || fastest_in_source() == 0));
  }

  /// For gathers that take a row at a time.
  void choose_rows(Gather gather) {
    plan_.gather = gather;
    plan_.columns.append(take(0));
    // Channels that share their cache lines are taken from them in one tile.
    const std::int64_t step = std::abs(plan_.columns.first().in);
    for (int i = 0; i < count_;) {
      const bool is_between = axes_[i].in != 0 && std::abs(axes_[i].in) < step;
      is_between ? plan_.rows.append(take(i)) : static_cast<void>(++i);
    }
    const std::int64_t channels = std::min(plan_.rows.count(), most_listed / 2);
    while (count_ > 0) plan_.rows.append(take(0));

    const std::int64_t unit_bytes = std::max(plan_.unit_bytes(), plan_.unit * out_bits_ / 8);
    const std::int64_t width =
        (channels > 1 ? row_tile_bytes / 2 / channels : row_tile_bytes) / unit_bytes;
    plan_.column_blocks = cut(plan_.columns.count(), std::max(width & -cache_line, cache_line));
    const std::int64_t height = row_tile_bytes / (plan_.column_blocks.size * unit_bytes) / channels;
    plan_.row_blocks =
        cut(plan_.rows.count(),
            channels * std::clamp<std::int64_t>(height, 1, most_listed / 2 / channels));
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
    if (!has_vector_unit()) return false;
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
    if (std::min(plan_.rows.count(), plan_.columns.count()) * plan_.unit_bytes() >= 16) return true;
    count_ = count_before;
    std::copy_n(before, count_, axes_);
    plan_.rows.clear();
    plan_.columns.clear();
    return false;
  }

  void choose_tiles() {
    const std::int64_t unit_bytes = plan_.unit_bytes();
    const std::int64_t tile_bytes = plan_.stream ? 64 << 10 : 16 << 10;
    const std::int64_t units = std::max<std::int64_t>(tile_bytes / unit_bytes, 4);
    const std::int64_t side = std::int64_t{1} << (std::bit_width(std::uint64_t(units)) / 2);
    if (try_transposition(side)) {
      plan_.gather = Gather::transpose;
      while (count_ > 0) plan_.outer.append(take(0));
    } else {
      plan_.gather = Gather::table;
      do {
        plan_.columns.append(take(0));
      } while (plan_.columns.count() < side / 2 && columns_can_grow());
      while (count_ > 0) plan_.rows.append(take(fastest_in_source()));
    }
    // A side that is short leaves room for the other.
    const auto room_beside = [&](std::int64_t other) {
      const auto room = static_cast<std::uint64_t>(std::max(units / other, side / 2));
      return std::clamp<std::int64_t>(std::bit_floor(room), 2, most_listed * 2 / 3);
    };
    plan_.column_blocks =
        cut(plan_.columns.count(), room_beside(std::min(plan_.rows.count(), units / side)));
    plan_.row_blocks = cut(plan_.rows.count(), room_beside(plan_.column_blocks.size));
  }

  Plan& plan_;
  const LayoutKernels& kernels_;
  std::int64_t out_bits_;
  std::int64_t out_step_ = 1;
  int count_ = 0;
  Axis axes_[max_rank];
};

}  // namespace

void AxisGroup::offsets(std::int64_t begin, std::int64_t length, std::int64_t* in,
                        std::int64_t* out) const {
  if (rank_ == 0) {
    in[0] = 0;
    if (out != nullptr) out[0] = 0;
    return;
  }
  std::int64_t index[max_rank];
  std::int64_t in_offset = 0;
  std::int64_t out_offset = 0;
  for (int axis = 0; axis < rank_; ++axis) {
    const bool fits = begin < axes_[axis].extent;  // Mostly, and division is slow.
    index[axis] = fits ? begin : begin % axes_[axis].extent;
    begin = fits ? 0 : begin / axes_[axis].extent;
    in_offset += index[axis] * axes_[axis].in;
    out_offset += index[axis] * axes_[axis].out;
  }
  const Axis inner = axes_[0];
  for (std::int64_t done = 0;;) {
    const std::int64_t run = std::min(inner.extent - index[0], length - done);
    for (std::int64_t i = 0; i < run; ++i) in[done + i] = in_offset + i * inner.in;
    for (std::int64_t i = 0; out != nullptr && i < run; ++i)
      out[done + i] = out_offset + i * inner.out;
    done += run;
    if (done == length) return;
    int axis = 0;
    do {
      in_offset -= index[axis] * axes_[axis].in;
      out_offset -= index[axis] * axes_[axis].out;
      index[axis++] = 0;
    } while (index[axis] + 1 == axes_[axis].extent);
    ++index[axis];
    in_offset += axes_[axis].in;
    out_offset += axes_[axis].out;
  }
}

Plan::Plan(const CopyJob& job, const LayoutKernels& kernels, bool streams)
    : stream(streams),
      packed_source(is_packed(job.source.dtype)),
      element_bytes((bits_of(job.source.dtype) + 7) / 8) {
  Planner(*this, job, kernels).choose();
}

}  // namespace tenon::cpu
