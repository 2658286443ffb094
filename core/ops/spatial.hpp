// What the ops on images and signals share: their numbers for each axis, and channels-last layouts.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "ops/call.hpp"
#include "support/errors.hpp"
#include "tenon/ops/per_axis.hpp"

namespace tenon::detail {

/// Of a kernel size, a stride, a padding or a dilation. No product of two overflows.
inline constexpr std::int64_t max_spatial_option = (std::int64_t{1} << 31) - 1;

/// The number for `axis` of `axes`, which is 1 or 2. Throws for one below `min`.
inline std::int64_t spatial_option(const char* operation, const char* name, const PerAxis& given,
                                   int axis, int axes, std::int64_t min) {
  const Shape& values = given.values;
  const auto is_valid = [&](std::int64_t each) {
    return each >= min && each <= max_spatial_option;
  };
  if ((values.size() != 1 && std::ssize(values) != axes) ||
      !std::ranges::all_of(values, is_valid)) {
    fail("{}: the {} is {}, and must be {} from {} to {}", operation, name, to_string(values),
         axes == 1 ? "one number" : "one or two numbers", min, max_spatial_option);
  }
  return values[values.size() == 1 ? 0 : axis];
}

/// Throws unless `input` has channels, then `axes` axes that are not empty, and perhaps a batch.
inline void require_spatial(const char* operation, const TensorState& input, int axes) {
  if ((input.rank() != axes + 1 && input.rank() != axes + 2) ||
      std::find(input.shape.end() - axes, input.shape.end(), 0) != input.shape.end()) {
    fail(
        "{}: the input is {}, and must be [batch, channels, {}], with or without the batch, and "
        "with at least one pixel",
        operation, input.text(), axes == 1 ? "length" : "height, width");
  }
}

/// A kernel's positions along one axis.
struct SlidingWindow {
  static SlidingWindow of(const char* operation, const PerAxis& kernel_size, const PerAxis& stride,
                          const PerAxis& padding, const PerAxis& dilation, int axis, int axes) {
    return {spatial_option(operation, "kernel size", kernel_size, axis, axes, 1),
            spatial_option(operation, "stride", stride, axis, axes, 1),
            spatial_option(operation, "padding", padding, axis, axes, 0),
            spatial_option(operation, "dilation", dilation, axis, axes, 1)};
  }

  std::int64_t span() const { return (taps - 1) * dilation + 1; }

  /// Along `axis`, which is negative. Throws if there are none. With `ceil_mode`, the last may hang
  /// over the end, though it must start before the padding there.
  std::int64_t count(const char* operation, const TensorState& input, int axis,
                     bool ceil_mode = false) const {
    const std::int64_t extent = input.shape[input.rank() + axis];
    const std::int64_t room = extent + 2 * padding - span() + (ceil_mode ? stride - 1 : 0);
    if (room < 0) {
      fail("{}: a window of {} does not fit axis {} of {}, with a padding of {}", operation, span(),
           input.rank() + axis, input.text(), padding);
    }
    const std::int64_t last = room / stride;
    return ceil_mode && last * stride >= extent + padding ? last : last + 1;
  }

  std::int64_t taps;
  std::int64_t stride;
  std::int64_t padding;
  std::int64_t dilation;
};

/// The floats that the jobs of `IImage` take.
constexpr bool is_image_dtype(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16;
}

/// Whether a tensor's channels are nearer to each other in memory than its pixels are. The ops give
/// their result the same order.
class ChannelOrder {
 public:
  ChannelOrder(const TensorState& tensor, int channel_axis) : axis_(channel_axis) {
    if (tensor.contiguous || tensor.shape[axis_] == 1 || tensor.strides[axis_] == 0) return;
    for (int axis = axis_ + 1; axis < tensor.rank(); ++axis) {
      if (tensor.shape[axis] == 1 || tensor.strides[axis] == 0) continue;
      is_last_ = std::abs(tensor.strides[axis_]) < std::abs(tensor.strides[axis]);
      if (!is_last_) return;
    }
  }
  ChannelOrder(int channel_axis, bool is_last) : axis_(channel_axis), is_last_(is_last) {}

  bool is_last() const { return is_last_; }

  /// A view with the axes in this order.
  Tensor arranged(const Tensor& tensor) const {
    return is_last_ ? tensor.permute(moved(tensor.rank(), axis_, tensor.rank() - 1)) : tensor;
  }

  /// As `Call::prepare`, for a job that writes in this order with no gaps.
  Tensor prepare(const Call& call, const Tensor& out, Shape shape, DType dtype,
                 OutputSupport support = {}) const {
    if (!is_last_) return call.prepare(out, shape, dtype, support);
    if (out.defined()) {
      const bool takes_gaps = std::exchange(support.any_layout, true);
      Tensor result = call.prepare(out, shape, dtype, support);
      if (takes_gaps || arranged(result).is_contiguous()) return result;
    }
    shape.push_back(shape[axis_]);
    shape.erase(axis_);
    const int rank = static_cast<int>(shape.size());
    return empty_result(shape, dtype, call.device()).permute(moved(rank, rank - 1, axis_));
  }

 private:
  static Shape moved(int rank, int from, int to) {
    Shape axes;
    for (int axis = 0; axis < rank; ++axis) {
      if (axis != from) axes.push_back(axis);
    }
    axes.insert(to, from);
    return axes;
  }

  int axis_;
  bool is_last_ = false;
};

}  // namespace tenon::detail
