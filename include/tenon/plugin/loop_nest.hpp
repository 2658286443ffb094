// The axes that several operands are walked along together, and their simplification.
#pragma once

#include <cstdint>
#include <utility>

#include "tenon/plugin/transfer.hpp"

namespace tenon::plugin {

/// The number of elements.
constexpr std::int64_t count_of(const JobShape& shape) {
  std::int64_t count = 1;
  for (int axis = 0; axis < shape.rank; ++axis) count *= shape.extents[axis];
  return count;
}

/// Operand 0 leads: its strides order the axes. Only the first `rank` axes are initialised.
template <int Capacity>
struct LoopNest {
  explicit LoopNest(int operand_count = Capacity) : operands(operand_count) {
    for (int i = 0; i < operands; ++i) offsets[i] = 0;
  }

  /// Appends an axis, unless it has one element. `stride_of` takes the number of an operand.
  template <class StrideOf>
  void add(std::int64_t extent, StrideOf stride_of) {
    if (extent != 1) append(extent, stride_of);
  }

  /// As `add`, but for any extent.
  template <class StrideOf>
  void append(std::int64_t extent, StrideOf stride_of) {
    extents[rank] = extent;
    strides[0][rank] = stride_of(0);
    for (int i = 1; i < operands; ++i) strides[i][rank] = stride_of(i);
    ++rank;
  }

  /// Makes the leader's strides fall, after any that are zero. It turns axes that run backwards,
  /// which moves `offsets`.
  void sort() {
    const auto weight = [&](int axis) { return static_cast<std::uint64_t>(strides[0][axis] - 1); };
    for (int axis = 0; axis < rank; ++axis) {
      if (strides[0][axis] < 0) turn(axis);
      for (int at = axis; at > 0 && weight(at - 1) < weight(at); --at) {
        std::swap(extents[at - 1], extents[at]);
        for (int i = 0; i < operands; ++i) std::swap(strides[i][at - 1], strides[i][at]);
      }
    }
  }

  /// Joins neighbours that every operand crosses with one stride. At least one axis is left.
  void merge() {
    int merged = 0;
    for (int axis = 0; axis < rank; ++axis) {
      const std::int64_t extent = extents[axis];
      bool joins = merged > 0;
      for (int i = 0; joins && i < operands; ++i) {
        joins = strides[i][merged - 1] == strides[i][axis] * extent;
      }
      const int slot = joins ? merged - 1 : merged++;
      extents[slot] = joins ? extents[slot] * extent : extent;
      for (int i = 0; i < operands; ++i) strides[i][slot] = strides[i][axis];
    }
    rank = merged;
    if (rank > 0) return;
    extents[rank++] = 1;
    for (int i = 0; i < operands; ++i) strides[i][0] = 1;
  }

  JobShape shape() const { return {rank, extents}; }

  /// `start`, with the offset and the strides that this nest has for it.
  Elements elements(int operand, const Elements& start) const {
    return {start.dtype, start.memory, start.offset + offsets[operand], strides[operand]};
  }

  int operands;
  int rank = 0;
  std::int64_t offsets[Capacity];
  std::int64_t extents[max_rank];
  std::int64_t strides[Capacity][max_rank];

 private:
  void turn(int axis) {
    for (int i = 0; i < operands; ++i) {
      offsets[i] += (extents[axis] - 1) * strides[i][axis];
      strides[i][axis] = -strides[i][axis];
    }
  }
};

}  // namespace tenon::plugin
