#include "gpu/families/tiling.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace tenon::gpu {
namespace {

/// With a shorter side than this, most of a tile's threads would be idle.
constexpr std::int64_t min_tile_side = 16;

/// A shorter side's runs must at least fill the sector in which a GPU reads memory.
constexpr std::int64_t sector_bits = 256;

bool try_grow(TileAxes& axes, const TileAxes& other, int tile, bool may_leave_gaps) {
  const bool is_filled = 16 * axes.extent() >= 15 * divide_up(axes.extent(), tile) * tile;
  if (is_filled || axes.rank() == max_tile_rank) return false;
  const std::optional<int> axis = axes.next_axis(other, may_leave_gaps);
  if (axis) axes.add(*axis);
  return axis.has_value();
}

}  // namespace

TileAxes::TileAxes(const IterationSpace& space, Side side, int first_axis)
    : space_(&space), side_(side) {
  add(first_axis);
}

bool TileAxes::has(int axis) const {
  return std::count(axes_.begin(), axes_.begin() + rank_, axis) != 0;
}

void TileAxes::add(int axis) {
  if (run_ == extent_ && std::abs(stride(axis)) == run_) run_ *= space_->extents[axis];
  extent_ *= space_->extents[axis];
  axes_[rank_++] = axis;
}

std::optional<int> TileAxes::next_axis(const TileAxes& other, bool may_leave_gaps) const {
  std::optional<int> nearest;
  for (int axis = 0; axis < space_->rank; ++axis) {
    if (has(axis) || other.has(axis)) continue;
    if (run_ == extent_ && std::abs(stride(axis)) == run_) return axis;
    if (!nearest || std::abs(stride(axis)) < std::abs(stride(*nearest))) nearest = axis;
  }
  return may_leave_gaps ? nearest : std::nullopt;
}

int TileAxes::rising_axes() const {
  int count = 0;
  for (std::int64_t run = 1; count < rank_ && stride(axes_[count]) == run; ++count) {
    run *= space_->extents[axes_[count]];
  }
  return count;
}

int TileAxes::lanes(int max_lanes) const {
  const auto rising = std::span(axes_).first(rising_axes());
  std::int64_t run = 1;
  std::int64_t distances = space_->operands[side_].offset;
  for (int axis = 0; axis < space_->rank; ++axis) {
    std::ranges::count(rising, axis) != 0 ? run *= space_->extents[axis]
                                          : distances |= stride(axis);
  }
  return static_cast<int>(std::gcd(max_lanes, run | distances));
}

TileSide TileAxes::arguments() const {
  TileSide side{static_cast<std::uint32_t>(extent_), rank_, {}, {}, {}};
  for (int i = 0; i < rank_; ++i) {
    const auto stride_on = [&](Side operand) {
      return static_cast<std::int32_t>(space_->operands[operand].strides[axes_[i]]);
    };
    side.divisors[i] = divisor_of(space_->extents[axes_[i]]);
    side.source_strides[i] = stride_on(source_side);
    side.destination_strides[i] = stride_on(destination_side);
  }
  return side;
}

std::optional<Tiling> tiling_of(const IterationSpace& space, int tile, int source_bits,
                                int destination_bits) {
  // A row that is never split may span more than a tile's 32-bit distances.
  const std::int64_t row_stride = std::abs(space.row_stride(source_side));
  if (space.row_stride(destination_side) != 1 || row_stride <= 1 || row_stride >= max_span) {
    return std::nullopt;
  }
  int axis = space.row_axis() - 1;
  while (axis >= 0 && std::abs(space.operands[source_side].strides[axis]) != 1) --axis;
  if (axis < 0) return std::nullopt;

  Tiling tiling{{space, destination_side, space.row_axis()}, {space, source_side, axis}};
  TileAxes& columns = tiling.columns;
  TileAxes& rows = tiling.rows;
  // Both may want one axis, and the shorter has more need of it.
  for (bool has_grown = true; has_grown;) {
    TileAxes& shorter = columns.extent() < rows.extent() ? columns : rows;
    TileAxes& longer = &shorter == &rows ? columns : rows;
    has_grown = try_grow(shorter, longer, tile, false) || try_grow(longer, shorter, tile, false);
  }
  const auto try_fill = [&](TileAxes& axes, const TileAxes& other, int bits) {
    // Gaps would cost narrow elements their unaligned packets, which are worth more.
    const bool keeps_dense = bits < 32 && axes.run() >= tile && axes.lanes(4) < 4;
    while (!keeps_dense && try_grow(axes, other, tile, true)) continue;
    return axes.extent() >= min_tile_side &&
           (axes.run() >= min_tile_side || axes.run() * bits >= sector_bits);
  };
  if (!try_fill(columns, rows, destination_bits) || !try_fill(rows, columns, source_bits)) {
    return std::nullopt;
  }
  return tiling;
}

}  // namespace tenon::gpu
