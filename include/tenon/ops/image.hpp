// Resizing, padding and cutting into patches, as PyTorch does them. Images are [batch, channels,
// height, width] by shape, with any strides.
#pragma once

#include <vector>

#include "tenon/ops/options.hpp"
#include "tenon/ops/per_axis.hpp"
#include "tenon/scalar.hpp"

namespace tenon {

/// `linear` is for signals, and `bilinear` and `bicubic` are for images. `area` is adaptive average
/// pooling.
enum class Interpolation { nearest, nearest_exact, linear, bilinear, bicubic, area };

/// It has either a size or a scale factor.
struct InterpolateOptions {
  PerAxis size{};
  std::vector<double> scale_factor{};  ///< One, or one for each axis. Sizes are rounded down.
  Interpolation mode = Interpolation::nearest;
  /// For the linear and cubic modes: the centres of the corner pixels line up, not their edges.
  bool align_corners = false;
  /// Positions follow the rounded size, and not the scale factor.
  bool recompute_scale_factor = false;
  bool antialias = false;  ///< For the linear and cubic modes: a shrinking axis widens the filter.
  Tensor out{};
  Stream stream{};
};

/// Resizes images, or signals of [batch, channels, length]. The nearest modes take any dtype of
/// whole bytes, and the others floats or u8. The result is channels-last if the input is.
///
/// Unlike PyTorch's, the filters find their positions in f64; the nearest modes use f32, to pick
/// the same pixels. An axis whose extent stays is never shifted. One that a factor such as 2.3
/// happens to double follows that factor, where PyTorch's cpu takes it as 2 in small images.
TENON_API Tensor interpolate(const Tensor& input, const InterpolateOptions& options);

/// What lies left of `a b c d`: `0 0`, `c b`, `a a` or `c d`.
enum class PadMode { constant, reflect, replicate, circular };

struct PadOptions {
  PadMode mode = PadMode::constant;
  Scalar value = 0;  ///< For the constant mode. It must fit the dtype.
  Tensor out{};
  Stream stream{};
};

/// `amounts` has what goes before and after the last axis, then the axis before that, and so on. A
/// negative amount crops. Every mode takes any dtype and rank. Images stay channels-last.
TENON_API Tensor pad(const Tensor& input, const Shape& amounts, const PadOptions& options);
[[nodiscard]] inline Tensor pad(const Tensor& input, const Shape& amounts) {
  return pad(input, amounts, PadOptions{});
}

struct UnfoldOptions {
  PerAxis dilation = 1;
  PerAxis padding = 0;
  PerAxis stride = 1;
  Tensor out{};
  Stream stream{};
};

/// Copies each window of an image to a column of [batch, channels * kernel's pixels, windows]. The
/// batch axis may be left out.
TENON_API Tensor unfold(const Tensor& input, const PerAxis& kernel_size,
                        const UnfoldOptions& options);
[[nodiscard]] inline Tensor unfold(const Tensor& input, const PerAxis& kernel_size) {
  return unfold(input, kernel_size, UnfoldOptions{});
}

}  // namespace tenon
