// The epilogue of products and convolutions.
#pragma once

#include <cmath>
#include <numbers>

#include "conformance/op_check.hpp"
#include "tenon/plugin/fused_matmul.hpp"

namespace tenon::test::op {

inline Activation draw_activation(Random& random) {
  return random.pick({Activation::none, Activation::relu, Activation::gelu, Activation::gelu_tanh,
                      Activation::silu});
}

/// No activation has a slope above 1.13.
inline Bounded activated(Activation activation, DType dtype, Bounded sum) {
  const Real x = sum.value;
  const Real slack = 1.13L * sum.slack + 8 * epsilon(dtype) * std::fabs(x);
  switch (activation) {
    case Activation::none: break;
    case Activation::relu: return {x < 0 ? 0 : x, sum.slack};
    case Activation::gelu: return {x * (1 + std::erf(x / std::numbers::sqrt2_v<Real>)) / 2, slack};
    case Activation::gelu_tanh: {
      const Real inner = std::sqrt(2 / std::numbers::pi_v<Real>) * (x + 0.044715L * x * x * x);
      return {x * (1 + std::tanh(inner)) / 2, slack};
    }
    case Activation::silu: return {x / (1 + std::exp(-x)), slack};
  }
  return sum;
}

}  // namespace tenon::test::op
