// Ops that rescale rows of floats. Narrow floats are computed in f32.
#pragma once

#include <cstdint>
#include <optional>

#include "tenon/ops/options.hpp"

namespace tenon {

TENON_API Tensor softmax(const Tensor& input, std::int64_t axis, const OpOptions& options);
[[nodiscard]] inline Tensor softmax(const Tensor& input, std::int64_t axis = -1) {
  return softmax(input, axis, OpOptions{});
}

struct NormOptions {
  Tensor weight{};  ///< Of the normalized shape, and any float dtype.
  Tensor bias{};
  /// As in PyTorch, the default is 1e-5 for `layer_norm`, and for `rms_norm` the epsilon of the
  /// type that it computes in.
  std::optional<double> eps{};
  Tensor out{};
  Stream stream{};
};

/// `(x - mean(x)) / sqrt(variance(x) + eps) * weight + bias`, over the last axes, whose extents
/// `normalized_shape` gives.
TENON_API Tensor layer_norm(const Tensor& input, const Shape& normalized_shape,
                            const NormOptions& options);
[[nodiscard]] inline Tensor layer_norm(const Tensor& input, const Shape& normalized_shape) {
  return layer_norm(input, normalized_shape, NormOptions{});
}

/// `x / sqrt(mean(x * x) + eps) * weight + bias`, in the same way.
TENON_API Tensor rms_norm(const Tensor& input, const Shape& normalized_shape,
                          const NormOptions& options);
[[nodiscard]] inline Tensor rms_norm(const Tensor& input, const Shape& normalized_shape) {
  return rms_norm(input, normalized_shape, NormOptions{});
}

}  // namespace tenon
