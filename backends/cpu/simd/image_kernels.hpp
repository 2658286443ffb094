// The kernels of pooling, resizing and the norms over channels. Tables are indexed by `slot`.
#pragma once

#include <cstdint>

#include "simd/kernels.hpp"

namespace tenon::cpu {

/// Resamples one axis. Each of its positions is a run of `length` elements, in the input and in the
/// output, so the lanes never mix.
struct WindowPass {
  const Byte* in;
  std::int64_t origin;     ///< The position that `in` points to.
  std::int64_t in_stride;  ///< In bytes, as is `out_stride`.
  Byte* out;
  std::int64_t out_stride;
  std::int64_t outputs;
  std::int64_t length;
  std::int64_t step;
  const std::int64_t* ranges;
  const float* weights;  ///< Null for a maximum.
  std::int64_t weight_strides[2];
  bool is_signal;   ///< `length` is 1 throughout the job.
  bool prefetches;  ///< The input is beyond the caches.
  bool stream;      ///< Every run of the output is whole, aligned vectors.
};

using WindowKernel = void (*)(const WindowPass& pass);

/// Resamples along lines of f32, where the windows of one vector of outputs start within two
/// vectors of input. Up to two vectors past a line's end are read, and not used.
struct ShufflePass {
  const Byte* in;
  std::int64_t in_stride;  ///< In bytes, as are `tap_stride` and `out_stride`.
  std::int64_t tap_stride;
  Byte* out;
  std::int64_t out_stride;
  std::int64_t lines;
  std::int64_t length;  ///< Of the output.
  std::int64_t max_taps;
  const std::int32_t* bases;  ///< For each vector, the least element at which a window starts.
  // These have whole, aligned vectors.
  const std::int32_t* offsets;  ///< Of each window from its base.
  const std::int32_t* taps;
  const float* weights;  ///< For each vector, one for each tap. Null for a maximum.
  bool stream;
};

using ShuffleWindowKernel = void (*)(const ShufflePass& pass);

/// `rows` runs of `length` elements, with no gaps.
struct ChannelBlock {
  const Byte* in;
  std::int64_t rows;
  std::int64_t length;
};

/// Adds each column's distances from its pivot to `sums`, and their squares to `squares`. The
/// arrays are aligned, and padded to whole cache lines of f32.
///
/// Each `band` of rows is first summed in f32, around a value near its mean. With a band of 1 all
/// is in f64, where no square of an f32 is out of range.
using MomentKernel = void (*)(const ChannelBlock& block, std::int64_t band, const double* pivots,
                              double* sums, double* squares);

/// For `(x / 2 - centre) * scale + shift`. The halving keeps the difference in range.
struct ChannelFactors {
  float* centres;
  float* scales;
  float* shifts;
};

/// Of `count` channels, in f32. Only the weight and the bias may be null.
struct ChannelStatistics {
  const Byte* mean;
  const Byte* variance;
  const Byte* weight;
  const Byte* bias;
  std::int64_t count;
  float epsilon;
};

using RescaleKernel = void (*)(const ChannelBlock& block, const ChannelFactors& factors, Byte* out);

struct ImageKernels {
  DTypeTable<WindowKernel> windows_from{};  ///< Into f32.
  DTypeTable<WindowKernel> windows_to{};    ///< From f32.
  DTypeTable<ShuffleWindowKernel> shuffle_to{};
  DTypeTable<MomentKernel> add_moments{};
  /// The factors are padded to whole cache lines.
  void (*factors_of)(const ChannelStatistics& given, const ChannelFactors& factors) = nullptr;
  DTypeTable<RescaleKernel> rescale_rows{};     ///< With factors for each row.
  DTypeTable<RescaleKernel> rescale_columns{};  ///< For each column, padded to whole cache lines.
};

}  // namespace tenon::cpu
