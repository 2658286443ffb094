// Resizing: the windows and weights of each mode.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "ops/promotion.hpp"
#include "ops/resample.hpp"
#include "ops/spatial.hpp"
#include "tenon/ops/image.hpp"

namespace tenon {
namespace {

using detail::fail;
using detail::Window;
using detail::WindowTable;

/// In f32, as PyTorch's are: a position next to a boundary would otherwise pick another pixel.
void add_nearest_windows(WindowTable& table, double scale, bool centres) {
  const std::int64_t inputs = table.inputs;
  const std::int64_t outputs = table.outputs;
  const double step = static_cast<float>(scale);
  table.fill(0, [=](std::int64_t i) {
    const auto position = static_cast<float>((static_cast<double>(i) + (centres ? 0.5 : 0)) * step);
    const std::int64_t nearest = std::min(static_cast<std::int64_t>(position), inputs - 1);
    return Window{inputs == outputs ? i : nearest, 1, std::array<double, 0>{}};
  });
}

/// What `add_filter_windows` gives for a plain triangle, several times sooner.
void add_linear_windows(WindowTable& table, double scale, bool align_corners) {
  const double half = align_corners ? 0 : 0.5;
  const auto last = static_cast<double>(table.inputs - 1);
  table.fill(2, [=](std::int64_t i) {
    const double centre = std::clamp((static_cast<double>(i) + half) * scale - half, 0.0, last);
    const auto first = static_cast<std::int64_t>(centre);
    const double fraction = centre - static_cast<double>(first);
    return Window{first, fraction > 0 ? 2 : 1, std::array{1 - fraction, fraction}};
  });
}

/// A triangle, or Keys's cubic.
struct ResizeFilter {
  double radius() const { return is_cubic ? 2 : 1; }

  double at(double distance) const {
    const double x = std::abs(distance);
    if (x >= radius()) return 0;
    if (!is_cubic) return 1 - x;
    const double a = antialiases ? -0.5 : -0.75;  // Pillow's, and OpenCV's.
    return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * a;
  }

  bool is_cubic;
  bool antialiases;
};

/// Taps beyond an edge repeat it. With antialiasing they are dropped, and the rest are scaled up.
void add_filter_windows(WindowTable& table, double scale, ResizeFilter filter, bool align_corners) {
  const std::int64_t inputs = table.inputs;
  const double width = filter.antialiases ? std::max(scale, 1.0) : 1;
  const double reach = filter.radius() * width;
  const auto max_taps = std::min(static_cast<std::int64_t>(std::ceil(2 * reach)), inputs);
  // As in PyTorch, antialiasing takes only its scale from `align_corners`.
  const double half = align_corners && !filter.antialiases ? 0 : 0.5;
  const double narrowing = 1 / width;
  std::vector<double> weights(max_taps);
  table.fill(max_taps, [&](std::int64_t i) {
    const double centre = (static_cast<double>(i) + half) * scale - half;
    const auto start = static_cast<std::int64_t>(std::floor(centre - reach)) + 1;
    std::ranges::fill(weights, 0);
    std::int64_t first = -1;
    std::int64_t taps = 0;
    double total = 0;
    for (std::int64_t at = start; static_cast<double>(at) < centre + reach; ++at) {
      const std::int64_t inside = std::clamp<std::int64_t>(at, 0, inputs - 1);
      const double weight = filter.at((static_cast<double>(at) - centre) * narrowing);
      if (weight == 0 || (filter.antialiases && inside != at)) continue;
      if (first < 0) first = inside;
      taps = std::min(inside - first + 1, max_taps);
      weights[taps - 1] += weight;
      total += weight;
    }
    for (std::int64_t tap = 0; filter.antialiases && tap < taps; ++tap) weights[tap] /= total;
    // With aligned corners, a centre can lie so far out that no tap is left. PyTorch gives 0.
    return Window{first < 0 ? inputs - 1 : first, std::max<std::int64_t>(taps, 1),
                  std::span(weights)};
  });
}

void check_mode(const detail::TensorState& input, const InterpolateOptions& options) {
  using enum Interpolation;
  const Interpolation mode = options.mode;
  if (mode == nearest || mode == nearest_exact) {
    if (is_packed(input.dtype)) {
      fail("interpolate: the elements of {} are not whole bytes; convert it with `to`",
           input.text());
    }
  } else if (input.dtype != DType::u8) {
    detail::require_float("interpolate", input);
  }
  if (mode != linear && mode != bilinear && mode != bicubic) {
    if (!options.align_corners && !options.antialias) return;
    fail("interpolate: align_corners and antialias are for linear, bilinear and bicubic");
  }
  if ((mode == linear) != (input.rank() == 3)) {
    fail("interpolate: the input is {}; linear takes 3 axes, and bilinear and bicubic take 4",
         input.text());
  }
}

double scale_factor_of(const InterpolateOptions& options, int axis) {
  return options.scale_factor[options.scale_factor.size() == 1 ? 0 : axis];
}

Shape resized_extents(const detail::TensorState& input, const InterpolateOptions& options) {
  const int axes = input.rank() - 2;
  const std::ptrdiff_t factors = std::ssize(options.scale_factor);
  if (options.size.values.empty() == (factors == 0)) {
    fail("interpolate: give either a size or a scale factor");
  }
  if (factors > axes) fail("interpolate: {} has no {} axes to scale", input.text(), factors);
  Shape size;
  for (int axis = 0; axis < axes; ++axis) {
    if (factors == 0) {
      size.push_back(detail::spatial_option("interpolate", "size", options.size, axis, axes, 1));
      continue;
    }
    const double factor = scale_factor_of(options, axis);
    const double extent = static_cast<double>(input.shape[2 + axis]) * factor;
    if (std::isnan(extent) || extent < 1 || extent > detail::max_spatial_option) {
      fail("interpolate: a scale factor of {} gives axis {} of {} an extent outside 1 to {}",
           factor, 2 + axis, input.text(), detail::max_spatial_option);
    }
    size.push_back(static_cast<std::int64_t>(extent));
  }
  return size;
}

/// Inputs for each output.
double resize_scale(const InterpolateOptions& options, int axis, double inputs, double outputs) {
  if (options.align_corners) return outputs > 1 ? (inputs - 1) / (outputs - 1) : 0;
  if (inputs == outputs || options.scale_factor.empty() || options.recompute_scale_factor) {
    return inputs / outputs;
  }
  return 1 / scale_factor_of(options, axis);
}

}  // namespace

Tensor interpolate(const Tensor& input, const InterpolateOptions& options) {
  const Tensor* const inputs[] = {&input};
  const detail::Call call("interpolate", inputs, options.stream);
  const detail::TensorState& in = input.state();
  if (in.rank() != 3 && in.rank() != 4) {
    fail(
        "interpolate: the input is {}, and must be [batch, channels, length] or [batch, "
        "channels, height, width]",
        in.text());
  }
  detail::require_spatial("interpolate", in, in.rank() - 2);
  check_mode(in, options);
  const auto add_windows = [&](int axis, WindowTable& table) {
    using enum Interpolation;
    if (options.mode == area) return detail::add_adaptive_windows(table, true);
    const double scale = resize_scale(options, axis, static_cast<double>(table.inputs),
                                      static_cast<double>(table.outputs));
    if (options.mode == nearest || options.mode == nearest_exact) {
      return add_nearest_windows(table, scale, options.mode == nearest_exact);
    }
    if (options.mode != bicubic && !options.antialias) {
      return add_linear_windows(table, scale, options.align_corners);
    }
    add_filter_windows(table, scale, {options.mode == bicubic, options.antialias},
                       options.align_corners);
  };
  return detail::resample(call, input, resized_extents(in, options), options.out, add_windows);
}

}  // namespace tenon
