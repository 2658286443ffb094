// What products and convolutions do to their sums, and the checks of their operands.
#pragma once

#include "tenon/plugin/fused_matmul.hpp"
#include "tensor/state.hpp"

namespace tenon::detail {

/// `activation(sums + bias + residual)`. An undefined tensor is absent.
struct Epilogue {
  /// Throws unless it suits a result of `shape`, and the bias has `channels` values.
  void check(const char* operation, const Shape& shape, std::int64_t channels) const;

  /// In one elementwise pass of the compute type `type`. The tensors broadcast to `output`.
  void apply(const Tensor& sums, DType type, const Tensor& output) const;

  /// The same for sums of no terms.
  void apply_to_zeros(DType type, const Tensor& output) const;

  const Tensor& bias;
  const Tensor& residual;
  Activation activation;
};

/// Throws unless both are floats, and the result can have the dtype of `input`.
void check_weight_dtype(const char* operation, const TensorState& input, const TensorState& weight);

}  // namespace tenon::detail
