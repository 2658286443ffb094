// What the cases of pooling, resizing, padding and the norms over channels share.
#pragma once

#include <algorithm>
#include <numeric>

#include "conformance/op_check.hpp"

namespace tenon::test::op {

/// With no gaps, and axis 1 the fastest.
inline Layout channels_last(Dims shape) {
  Dims axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return permuted(dense(shape), axes);
}

/// Mostly one of the two layouts that a job takes as it is.
inline Layout draw_image_layout(const Dims& shape, Random& random, bool is_last, bool is_input) {
  if (random.one_in(5)) return draw_layout(shape, random, is_input);
  return is_last ? channels_last(shape) : dense(shape, random.pick({0, 1}));
}

inline Operand draw_image(DType dtype, const Dims& shape, const Values& values, Random& random) {
  return {dtype, draw_image_layout(shape, random, random.one_in(2), true), values};
}

/// With an `.out` that is mostly laid out as the input is.
inline void check_image_op(const OpCall& call, const Operand& input, const Expected& expected,
                           Random& random) {
  const bool is_last = input.tensor().strides()[1] == 1;
  check_op(call, {&input}, expected,
           {expected.dtype, draw_image_layout(expected.shape, random, is_last, false)});
}

}  // namespace tenon::test::op
