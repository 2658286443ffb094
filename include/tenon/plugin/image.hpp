// The family of pooling, resizing and the norms over channels, since ABI 1.1. The rules of
// compute.hpp hold here too. Arithmetic is in f32. An input and its output have one dtype, and are
// row-major with no gaps, so their strides mean nothing.
#pragma once

#include <cstdint>

#include "tenon/plugin/compute.hpp"

namespace tenon {

/// Which of an axis's inputs make each of its outputs.
struct AxisWindows {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  std::int64_t max_taps = 0;
  std::int64_t step = 1;  ///< From one tap to the next. It is positive.
  /// i64 [outputs, 2], with no gaps or strides: the first tap, and how many there are. There is at
  /// least one, and all lie within the input.
  Elements ranges;
  /// f32 [outputs, max_taps], with two strides. Absent if its memory is null.
  Elements weights;
};

/// From [planes, rows.inputs, columns.inputs, depth] to [planes, rows.outputs, columns.outputs,
/// depth], in f32, f16, bf16 or u8. An output's window is its rows' taps by its columns' taps.
///
/// Both axes have weights, or neither has. With them, the output is the sum over the window, each
/// input times its two weights; a u8 is that sum rounded half up, and clamped. Without them it is
/// the maximum, which is NaN if any input is.
struct ResampleJob {
  std::uint32_t struct_size = sizeof(ResampleJob);
  JobContext context{};
  std::int64_t planes = 0;
  std::int64_t depth = 0;
  AxisWindows rows;
  AxisWindows columns;
  Elements input;
  Elements output;
};

/// `(input - mean) / sqrt(variance + epsilon) * weight + bias`, in f32, f16 or bf16. The output may
/// be the very same elements as the input.
struct ChannelNormJob {
  std::uint32_t struct_size = sizeof(ChannelNormJob);
  JobContext context{};
  std::int64_t items = 0;
  std::int64_t channels = 0;
  std::int64_t pixels = 0;
  /// The order is [items, pixels, channels]. Otherwise it is [items, channels, pixels].
  bool channels_last = false;
  /// Unless it is 0, `mean` and `variance` are absent, and are measured in each item over each of
  /// so many groups of neighbouring channels.
  std::int64_t groups = 0;
  double epsilon = 0;
  Elements input;
  Elements output;
  // f32 [channels], with no gaps or strides. Absent if their memory is null.
  Elements mean;
  Elements variance;
  Elements weight;
  Elements bias;
};

class IImage {
 public:
  static constexpr const char* interface_name = "tenon.image";
  static constexpr std::uint32_t interface_version = 1;

  virtual Status resample(const ResampleJob* job, Message* message) noexcept = 0;
  virtual Status channel_norm(const ChannelNormJob* job, Message* message) noexcept = 0;

 protected:
  ~IImage() = default;
};

constexpr bool is_known(const ResampleJob& job) { return is_known(job.input); }
constexpr bool is_known(const ChannelNormJob& job) { return is_known(job.input); }

}  // namespace tenon
