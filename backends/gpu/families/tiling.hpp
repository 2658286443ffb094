// The axes that make up the two sides of a transposition's tiles.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "gpu/iteration_space.hpp"

namespace tenon::gpu {

/// The operands of a copy.
enum Side { source_side, destination_side };

/// Axes that count as one, the fastest first. One side of the copy runs along them.
class TileAxes {
 public:
  TileAxes(const IterationSpace& space, Side side, int first_axis);

  int rank() const { return rank_; }
  std::int64_t extent() const { return extent_; }

  /// So many elements at a time are neighbours on that side, in either direction.
  std::int64_t run() const { return run_; }

  bool has(int axis) const;
  void add(int axis);

  /// Of the axes that neither this nor `other` has, the one that continues the run. If there is
  /// none and it `may_leave_gaps`, the one with the least stride.
  std::optional<int> next_axis(const TileAxes& other, bool may_leave_gaps) const;

  /// Whether all its elements are neighbours, in rising order.
  bool is_dense() const { return rising_axes() == rank_; }

  /// How many can be moved in each aligned access.
  int lanes(int max_lanes) const;

  TileSide arguments() const;

 private:
  std::int64_t stride(int axis) const { return space_->operands[side_].strides[axis]; }
  int rising_axes() const;

  const IterationSpace* space_;
  Side side_;
  int rank_ = 0;
  std::array<int, max_tile_rank> axes_{};
  std::int64_t extent_ = 1;
  std::int64_t run_ = 1;
};

struct Tiling {
  TileAxes columns;  ///< The destination's.
  TileAxes rows;     ///< The source's.
};

/// Takes axes until tiles of that side are well filled. Empty if the copy is no transposition, or
/// its runs are too short for tiles. `space` has no axis of one element, and outlives the result.
std::optional<Tiling> tiling_of(const IterationSpace& space, int tile, int source_bits,
                                int destination_bits);

}  // namespace tenon::gpu
