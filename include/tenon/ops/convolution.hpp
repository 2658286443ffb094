// PyTorch's convolutions. An input is [batch, channels, length] or [batch, channels, height,
// width], with any strides, and the batch axis may be left out. The dtypes and the epilogue are
// those of `linear`. The result is channels-last if the input or the weight is; docs/convolution.md
// has more.
#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>

#include "tenon/ops/options.hpp"
#include "tenon/ops/per_axis.hpp"
#include "tenon/plugin/fused_matmul.hpp"

namespace tenon {

/// The zeros on both sides of each spatial axis, or a name. "valid" is none. "same" keeps the
/// input's extents, with an odd zero at the end, and needs a stride of 1.
struct TENON_API ConvPadding : PerAxis {
  using PerAxis::PerAxis;
  template <std::convertible_to<std::string_view> Name>
  ConvPadding(const Name& name) : PerAxis(0), is_same(means_same(name)) {}

  bool is_same = false;

 private:
  static bool means_same(std::string_view name);
};

struct ConvOptions {
  PerAxis stride = 1;
  ConvPadding padding = 0;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  Tensor residual{};
  Activation activation = Activation::none;
  /// Each output is the sum of its own products. Otherwise a device may use Winograd's algorithm,
  /// whose error depends on the neighbouring inputs too.
  bool exact = false;
  Tensor out{};
  Stream stream{};
};

struct ConvTransposeOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis output_padding = 0;  ///< Lengthens the end. It is below the stride or the dilation.
  std::int64_t groups = 1;
  PerAxis dilation = 1;
  Tensor residual{};
  Activation activation = Activation::none;
  bool exact = false;
  Tensor out{};
  Stream stream{};
};

// As with `linear`, the bias may be left out, with or without options.
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define TENON_CONVOLUTION(name, Options)                                               \
  TENON_API Tensor name(const Tensor& input, const Tensor& weight, const Tensor& bias, \
                        const Options& options);                                       \
  [[nodiscard]] inline Tensor name(const Tensor& input, const Tensor& weight,          \
                                   const Tensor& bias = {}) {                          \
    return name(input, weight, bias, Options{});                                       \
  }                                                                                    \
  template <class = void>                                                              \
  Tensor name(const Tensor& input, const Tensor& weight, const Options& options) {     \
    return name(input, weight, Tensor(), options);                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

// The weight is [out, in / groups, kernel...], and the bias is [out].
TENON_CONVOLUTION(conv1d, ConvOptions)
TENON_CONVOLUTION(conv2d, ConvOptions)

// The weight is [in, out / groups, kernel...], and the bias is [out].
TENON_CONVOLUTION(conv_transpose1d, ConvTransposeOptions)
TENON_CONVOLUTION(conv_transpose2d, ConvTransposeOptions)
#undef TENON_CONVOLUTION

}  // namespace tenon
