// The axes that a reduction combines.
#pragma once

#include <bit>
#include <cstdint>

#include "tensor/state.hpp"

namespace tenon::detail {

/// One bit for each axis.
class AxisSet {
 public:
  explicit AxisSet(std::uint64_t bits) : bits_(bits) {}

  /// No `axes` mean all of them.
  AxisSet(const char* operation, const TensorState& input, const Shape& axes) {
    if (axes.empty() && input.rank() > 0) bits_ = rules::low_bits(input.rank());
    for (std::size_t i = 0; i < axes.size(); ++i) {
      input.distinct_axis(operation, axes, i, bits_, input.rank() == 0 ? 1 : 0);
    }
  }

  bool has(std::size_t axis) const { return (bits_ >> axis & 1) != 0; }
  int size() const { return std::popcount(bits_); }

  /// What is left of `shape`.
  Shape reduced(const Shape& shape, bool keepdim) const {
    Shape left;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!has(axis) || keepdim) left.push_back(has(axis) ? 1 : shape[axis]);
    }
    return left;
  }

 private:
  std::uint64_t bits_ = 0;
};

}  // namespace tenon::detail
