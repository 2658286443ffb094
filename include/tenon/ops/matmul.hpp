// Matrix products of floats. One side, the weights, may have a narrower dtype than the other, and
// is used as it is stored. The result has the wider dtype, and is accumulated in f32 or f64.
//
// With an epilogue, the result is `activation(product + bias + residual)`, rounded once. The bias
// and the residual have any float dtypes, and the residual broadcasts to the result.
#pragma once

#include "tenon/ops/options.hpp"
#include "tenon/plugin/fused_matmul.hpp"

namespace tenon {

struct MatmulOptions {
  Tensor bias{};  ///< One value for each column of the right side.
  Tensor residual{};
  Activation activation = Activation::none;
  Tensor out{};
  Stream stream{};
};

/// As PyTorch's: the last two axes multiply, the others broadcast, and either side may be a vector.
TENON_API Tensor matmul(const Tensor& left, const Tensor& right, const MatmulOptions& options);
[[nodiscard]] inline Tensor matmul(const Tensor& left, const Tensor& right) {
  return matmul(left, right, MatmulOptions{});
}

struct LinearOptions {
  Tensor residual{};
  Activation activation = Activation::none;
  Tensor out{};
  Stream stream{};
};

/// `input` [..., in] times the transpose of `weight` [out, in], plus `bias` [out] if it is defined.
/// The result has the dtype of `input`, so a wider `weight` is refused.
TENON_API Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const LinearOptions& options);
[[nodiscard]] inline Tensor linear(const Tensor& input, const Tensor& weight,
                                   const Tensor& bias = {}) {
  return linear(input, weight, bias, LinearOptions{});
}

/// With no bias. It is a template so that a third argument of `{}` still means the other.
template <class = void>
Tensor linear(const Tensor& input, const Tensor& weight, const LinearOptions& options) {
  return linear(input, weight, Tensor(), options);
}

}  // namespace tenon
