// Ops that combine the elements along some axes. Narrow floats accumulate in f32.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "tenon/ops/options.hpp"

namespace tenon {

/// One axis, or a list of them. An empty list means every axis.
struct AxisList {
  AxisList() = default;
  AxisList(std::integral auto axis) : axes{static_cast<std::int64_t>(axis)} {}
  AxisList(bool keepdim) = delete;  ///< That is an option.
  AxisList(std::initializer_list<std::int64_t> list) : axes(list) {}
  AxisList(const std::vector<std::int64_t>& list) : axes(list) {}
  AxisList(Shape list) : axes(std::move(list)) {}

  Shape axes;
};

struct ReduceOptions {
  bool keepdim = false;  ///< The reduced axes stay, with an extent of 1.
  Tensor out{};
  Stream stream{};
};

/// Integers and bool give i64. With f32 as `out`, a narrow float's sum is not rounded to its dtype.
TENON_API Tensor sum(const Tensor& input, const AxisList& axes, const ReduceOptions& options);
[[nodiscard]] inline Tensor sum(const Tensor& input, const AxisList& axes = {}) {
  return sum(input, axes, ReduceOptions{});
}

/// Of floats. That of no elements is NaN.
TENON_API Tensor mean(const Tensor& input, const AxisList& axes, const ReduceOptions& options);
[[nodiscard]] inline Tensor mean(const Tensor& input, const AxisList& axes = {}) {
  return mean(input, axes, ReduceOptions{});
}

/// The values alone, as PyTorch's `amin` and `amax`: NaN if any is. No elements are an error.
TENON_API Tensor min(const Tensor& input, const AxisList& axes, const ReduceOptions& options);
[[nodiscard]] inline Tensor min(const Tensor& input, const AxisList& axes = {}) {
  return min(input, axes, ReduceOptions{});
}
TENON_API Tensor max(const Tensor& input, const AxisList& axes, const ReduceOptions& options);
[[nodiscard]] inline Tensor max(const Tensor& input, const AxisList& axes = {}) {
  return max(input, axes, ReduceOptions{});
}

/// The i64 position of the first such value, or of the first NaN. Over several axes it counts
/// through them in row-major order.
TENON_API Tensor argmin(const Tensor& input, const AxisList& axes, const ReduceOptions& options);
[[nodiscard]] inline Tensor argmin(const Tensor& input, const AxisList& axes = {}) {
  return argmin(input, axes, ReduceOptions{});
}
TENON_API Tensor argmax(const Tensor& input, const AxisList& axes, const ReduceOptions& options);
[[nodiscard]] inline Tensor argmax(const Tensor& input, const AxisList& axes = {}) {
  return argmax(input, axes, ReduceOptions{});
}

/// Integers and bool give i64.
TENON_API Tensor cumsum(const Tensor& input, std::int64_t axis, const OpOptions& options);
[[nodiscard]] inline Tensor cumsum(const Tensor& input, std::int64_t axis) {
  return cumsum(input, axis, OpOptions{});
}

struct TopK {
  Tensor values{};
  Tensor indices{};  ///< i64.
};

struct TopKOptions {
  std::int64_t axis = -1;
  bool largest = true;
  TopK out{};
  Stream stream{};
};

/// Sorted, with the earlier of equal values first. NaN is the largest value.
TENON_API TopK topk(const Tensor& input, std::int64_t k, const TopKOptions& options);
[[nodiscard]] inline TopK topk(const Tensor& input, std::int64_t k) {
  return topk(input, k, TopKOptions{});
}

}  // namespace tenon
