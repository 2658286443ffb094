// A `ResampleJob`'s windows, in the forms that the kernels take.
#pragma once

#include <algorithm>
#include <cstdint>

#include "compute/context.hpp"
#include "simd/image_kernels.hpp"
#include "tenon/plugin/image.hpp"

namespace tenon::cpu {

inline std::int64_t window_of(const AxisWindows& axis) {
  return (axis.max_taps - 1) * axis.step + 1;
}

/// The inputs that the windows of `outputs` reach. With dilation they are not in order.
inline Range reach_of(const AxisWindows& axis, Range outputs) {
  const auto* const ranges = reinterpret_cast<const std::int64_t*>(address_of(axis.ranges));
  Range reach{axis.inputs, 0};
  for (std::int64_t i = outputs.begin; i < outputs.end; ++i) {
    reach.begin = std::min(reach.begin, ranges[2 * i]);
    reach.end = std::max(reach.end, ranges[2 * i] + (ranges[2 * i + 1] - 1) * axis.step + 1);
  }
  return reach;
}

/// With the tables filled in.
inline WindowPass pass_over(const AxisWindows& axis, Range outputs) {
  WindowPass pass{};
  pass.outputs = outputs.size();
  pass.step = axis.step;
  pass.ranges = reinterpret_cast<const std::int64_t*>(address_of(axis.ranges, 2 * outputs.begin));
  if (axis.weights.memory == nullptr) return pass;
  std::copy_n(axis.weights.strides, 2, pass.weight_strides);
  pass.weights = reinterpret_cast<const float*>(
      address_of(axis.weights, outputs.begin * pass.weight_strides[0]));
  return pass;
}

/// The tables of a `ShufflePass`, for some columns.
class ShuffleTables {
 public:
  ShuffleTables(const ResampleJob& job, std::int64_t lanes, std::int64_t max_columns)
      : job_(job),
        lanes_(lanes),
        table_bytes_(round_up_to_lines(max_columns * job.depth * size_of(DType::f32))) {}

  std::int64_t bytes() const { return (3 + job_.columns.max_taps) * table_bytes_; }

  /// Whether the windows of every vector start within two vectors.
  static bool fit(const ResampleJob& job, std::int64_t lanes) {
    const WindowPass axis = pass_over(job.columns, {0, job.columns.outputs});
    for (std::int64_t at = 0; at < axis.outputs * job.depth; at += lanes) {
      const Range starts = starts_of(axis, job.depth, at, lanes);
      if (starts.size() > 2 * lanes) return false;
    }
    return true;
  }

  /// `columns` start at a whole vector, and the buffer at `origin`.
  ShufflePass make(Range columns, std::int64_t origin, Byte* memory) const {
    const WindowPass axis = pass_over(job_.columns, columns);
    const std::int64_t max_taps = job_.columns.max_taps;
    const auto table = [&](int i) {
      return reinterpret_cast<std::int32_t*>(memory + i * table_bytes_);
    };
    auto* const weights = axis.weights != nullptr ? reinterpret_cast<float*>(table(3)) : nullptr;
    std::fill_n(memory, bytes(), 0);
    const std::int64_t length = columns.size() * job_.depth;
    for (std::int64_t at = 0, vector = 0, column = 0, channel = 0; at < length; ++vector) {
      const std::int64_t base = starts_of(axis, job_.depth, at, lanes_).begin;
      table(0)[vector] = static_cast<std::int32_t>(base - origin * job_.depth);
      for (std::int64_t lane = 0; lane < lanes_ && at < length; ++lane, ++at) {
        const std::int64_t* const range = axis.ranges + 2 * column;
        table(1)[at] = static_cast<std::int32_t>(range[0] * job_.depth + channel - base);
        table(2)[at] = static_cast<std::int32_t>(range[1]);
        for (std::int64_t tap = 0; weights != nullptr && tap < range[1]; ++tap) {
          weights[(vector * max_taps + tap) * lanes_ + lane] =
              axis.weights[column * axis.weight_strides[0] + tap * axis.weight_strides[1]];
        }
        if (++channel == job_.depth) channel = 0, ++column;
      }
    }
    ShufflePass pass{};
    pass.tap_stride = axis.step * job_.depth * size_of(DType::f32);
    pass.length = length;
    pass.max_taps = max_taps;
    pass.bases = table(0);
    pass.offsets = table(1);
    pass.taps = table(2);
    pass.weights = weights;
    return pass;
  }

 private:
  /// Holds the first taps of the vector of outputs from element `at` on.
  static Range starts_of(const WindowPass& axis, std::int64_t depth, std::int64_t at,
                         std::int64_t lanes) {
    const std::int64_t first = at / depth;
    Range starts{axis.ranges[2 * first], 0};
    for (std::int64_t i = first; i < axis.outputs && i * depth < at + lanes; ++i) {
      starts = {std::min(starts.begin, axis.ranges[2 * i]),
                std::max(starts.end, axis.ranges[2 * i])};
    }
    return {starts.begin * depth, (starts.end + 1) * depth};
  }

  const ResampleJob& job_;
  std::int64_t lanes_;
  std::int64_t table_bytes_;
};

}  // namespace tenon::cpu
