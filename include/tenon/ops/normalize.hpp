// Ops that rescale rows or channels of floats. Narrow floats are computed in f32.
#pragma once

#include <cstdint>
#include <optional>

#include "tenon/ops/options.hpp"

namespace tenon {

TENON_API Tensor softmax(const Tensor& input, std::int64_t axis, const OpOptions& options);
[[nodiscard]] inline Tensor softmax(const Tensor& input, std::int64_t axis = -1) {
  return softmax(input, axis, OpOptions{});
}

/// The logarithm of `softmax`, which stays finite where that rounds to 0.
TENON_API Tensor log_softmax(const Tensor& input, std::int64_t axis, const OpOptions& options);
[[nodiscard]] inline Tensor log_softmax(const Tensor& input, std::int64_t axis = -1) {
  return log_softmax(input, axis, OpOptions{});
}

struct NormOptions {
  Tensor weight{};  ///< Of the normalized shape or the channels, and any float dtype.
  Tensor bias{};
  /// As in PyTorch, the default is 1e-5, and for `rms_norm` the epsilon of the type that it
  /// computes in.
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

// These two take [batch, channels, ...], and a weight and a bias for each channel. The result is
// channels-last if the input is.

/// As `layer_norm`, over each of `num_groups` groups of neighbouring channels in each item.
TENON_API Tensor group_norm(const Tensor& input, std::int64_t num_groups,
                            const NormOptions& options);
[[nodiscard]] inline Tensor group_norm(const Tensor& input, std::int64_t num_groups) {
  return group_norm(input, num_groups, NormOptions{});
}

/// For inference: each channel's mean and variance are given.
TENON_API Tensor batch_norm(const Tensor& input, const Tensor& running_mean,
                            const Tensor& running_var, const NormOptions& options);
[[nodiscard]] inline Tensor batch_norm(const Tensor& input, const Tensor& running_mean,
                                       const Tensor& running_var) {
  return batch_norm(input, running_mean, running_var, NormOptions{});
}

}  // namespace tenon
