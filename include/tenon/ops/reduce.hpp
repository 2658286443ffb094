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

/// Integers and bool give i64, and wrap. That of no elements is 1.
TENON_API Tensor prod(const Tensor& input, const AxisList& axes, const ReduceOptions& options);
[[nodiscard]] inline Tensor prod(const Tensor& input, const AxisList& axes = {}) {
  return prod(input, axes, ReduceOptions{});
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

/// Whether any element, or every one, is not 0, as bool.
TENON_API Tensor any(const Tensor& input, const AxisList& axes, const ReduceOptions& options);
[[nodiscard]] inline Tensor any(const Tensor& input, const AxisList& axes = {}) {
  return any(input, axes, ReduceOptions{});
}
TENON_API Tensor all(const Tensor& input, const AxisList& axes, const ReduceOptions& options);
[[nodiscard]] inline Tensor all(const Tensor& input, const AxisList& axes = {}) {
  return all(input, axes, ReduceOptions{});
}

/// `log(sum(exp(x)))`, with no overflow on the way. Integers give f32.
TENON_API Tensor logsumexp(const Tensor& input, const AxisList& axes, const ReduceOptions& options);
[[nodiscard]] inline Tensor logsumexp(const Tensor& input, const AxisList& axes = {}) {
  return logsumexp(input, axes, ReduceOptions{});
}

struct VarianceOptions {
  double correction = 1;  ///< The squares are divided by their number less this.
  bool keepdim = false;
  Tensor out{};
  Stream stream{};
};

/// Of floats. Call the second `tenon::std`, since the namespace `std` has its name too.
TENON_API Tensor var(const Tensor& input, const AxisList& axes, const VarianceOptions& options);
[[nodiscard]] inline Tensor var(const Tensor& input, const AxisList& axes = {}) {
  return var(input, axes, VarianceOptions{});
}
TENON_API Tensor std(const Tensor& input, const AxisList& axes, const VarianceOptions& options);
[[nodiscard]] inline Tensor std(const Tensor& input, const AxisList& axes = {}) {
  return std(input, axes, VarianceOptions{});
}

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
  Tensor out{};
  Stream stream{};
};

/// Where the two are equal, or finite with `|input - other| <= atol + rtol * |other|`.
TENON_API Tensor isclose(const Tensor& input, const Tensor& other, const CloseOptions& options);
[[nodiscard]] inline Tensor isclose(const Tensor& input, const Tensor& other) {
  return isclose(input, other, CloseOptions{});
}

/// Whether that holds everywhere. It waits for the device.
[[nodiscard]] TENON_API bool allclose(const Tensor& input, const Tensor& other,
                                      const CloseOptions& options = {});

/// Integers and bool give i64.
TENON_API Tensor cumsum(const Tensor& input, std::int64_t axis, const OpOptions& options);
[[nodiscard]] inline Tensor cumsum(const Tensor& input, std::int64_t axis) {
  return cumsum(input, axis, OpOptions{});
}
TENON_API Tensor cumprod(const Tensor& input, std::int64_t axis, const OpOptions& options);
[[nodiscard]] inline Tensor cumprod(const Tensor& input, std::int64_t axis) {
  return cumprod(input, axis, OpOptions{});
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

template <class Output>
struct SortOptions {
  std::int64_t axis = -1;
  bool descending = false;
  Output out{};
  Stream stream{};
};

/// A whole row, in the order of `topk`: stable, with NaN as the largest value. The cpu takes linear
/// time, and 16 bytes of scratch memory an element, or 32 for 64-bit dtypes.
TENON_API TopK sort(const Tensor& input, const SortOptions<TopK>& options);
[[nodiscard]] inline TopK sort(const Tensor& input, std::int64_t axis = -1,
                               bool descending = false) {
  return sort(input, {.axis = axis, .descending = descending});
}

/// The indices alone.
TENON_API Tensor argsort(const Tensor& input, const SortOptions<Tensor>& options);
[[nodiscard]] inline Tensor argsort(const Tensor& input, std::int64_t axis = -1,
                                    bool descending = false) {
  return argsort(input, {.axis = axis, .descending = descending});
}

}  // namespace tenon
