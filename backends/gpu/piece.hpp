// A job, or part of one, while it is being cut into launches.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "gpu/launch.hpp"
#include "tenon/plugin/transfer.hpp"

namespace tenon::gpu {

struct Piece {
  enum Side { source, destination };

  struct Dimension {
    std::int64_t extent;
    std::array<std::int64_t, 2> strides;  ///< By `Side`.
  };

  /// Where bits are only moved, the dtype becomes the widest unit that the layout allows, so that
  /// many jobs share one build. See `Planner::plan` for `is_aligned`.
  Piece(const CopyJob& job, bool is_aligned);
  Piece(const FillJob& job, bool is_aligned);

  std::int64_t count() const;
  bool moves_bits() const { return from == to && !clamp; }

  /// How far apart the ends of `axis` are, on the side where that is farthest.
  std::int64_t span(std::size_t axis) const;

  /// Drops the axis if one element is left of it.
  Piece slice(std::size_t axis, std::int64_t start, std::int64_t extent) const;

  /// The largest power of two, up to `most`, that divides every stride of `side` except that of
  /// `axis`, which must be 1. Else 1.
  int pitch(Side side, std::size_t axis, int most) const;

  /// As `pitch`, but it also divides the offset and the extent: how many elements to move at once.
  int lanes(Side side, std::size_t axis, int most) const;

  bool fills = false;
  DType from;
  DType to;
  bool clamp = false;
  int access_bits;  ///< The widest access that the memory's alignment allows, if not one element.
  std::array<std::int64_t, 2> offsets{};  ///< By `Side`.
  std::vector<Dimension> axes;            ///< The destination's fastest first.
  std::array<std::uint64_t, 2> pattern{};

 private:
  void widen_unit();
};

}  // namespace tenon::gpu
