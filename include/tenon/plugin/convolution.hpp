// The family of convolution, since ABI 1.1. The rules of compute.hpp hold here too.
#pragma once

#include <cstdint>

#include "tenon/plugin/fused_matmul.hpp"

namespace tenon {

/// Tap `t` of output `o` reads input `o * stride + t * dilation - padding`, or 0 if that is outside
/// [0, inputs). That expression and its terms are below 2^62 in magnitude.
struct ConvolutionAxis {
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t padding = 0;  ///< Before the first input. It may be negative.
};

/// `output = activation(input * weight + bias + residual)`, where `*` is PyTorch's convolution: the
/// kernel is not flipped. Operands have any float dtypes, and strides of either sign. Only the
/// result is rounded to the output's dtype.
///
/// A convolution along one axis has a height of 1. A transposed one arrives as several of these,
/// on views of its weight and its output.
struct ConvolutionJob {
  std::uint32_t struct_size = sizeof(ConvolutionJob);
  JobContext context{};
  DType type = DType::f32;  ///< The compute type to multiply and accumulate in.
  std::int64_t batch = 0;
  std::int64_t groups = 0;
  std::int64_t input_channels = 0;   ///< Of one group.
  std::int64_t output_channels = 0;  ///< Of one group.
  ConvolutionAxis height{};
  ConvolutionAxis width{};
  Elements input{};     ///< [batch, groups * input_channels, height, width]
  Elements weight{};    ///< [groups, output_channels, input_channels, height, width]
  Elements bias{};      ///< [groups * output_channels]. Absent if its memory is null.
  Elements residual{};  ///< With the output's shape. Absent if its memory is null.
  Elements output{};    ///< [batch, groups * output_channels, height, width]
  Activation activation = Activation::none;
  /// Each output must be the sum of its own products. Otherwise a device may use Winograd's
  /// algorithm, within the bound of docs/accuracy.md.
  bool exact = false;
};

class IConvolution {
 public:
  static constexpr const char* interface_name = "tenon.convolution";
  static constexpr std::uint32_t interface_version = 1;

  virtual Status convolution(const ConvolutionJob* job, Message* message) noexcept = 0;

 protected:
  ~IConvolution() = default;
};

constexpr bool is_known(const ConvolutionJob& job) {
  return are_known(job.type, job.input, job.weight, job.bias, job.residual, job.output,
                   job.activation);
}

}  // namespace tenon
