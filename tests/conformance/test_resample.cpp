// Pooling and resizing. The reference takes each output's whole window at once.

#include <array>
#include <cmath>

#include "conformance/image_check.hpp"
#include "support/catch.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/ops.hpp"
#include "tenon/record.hpp"

namespace tenon::test::op {
namespace {

struct Tap {
  std::int64_t position;
  Real weight = 1;
};

/// The taps of each output along one axis.
using AxisTaps = std::vector<std::vector<Tap>>;

/// A signal has no `rows`.
Expected resampled(const Operand& input, AxisTaps rows, const AxisTaps& columns, bool is_max) {
  Expected expected{input.dtype(), input.shape()};
  const std::int64_t width = std::exchange(expected.shape.back(), std::ssize(columns));
  std::int64_t height = 1;
  if (rows.empty()) {
    rows = {{{0}}};
  } else {
    height = std::exchange(expected.shape.end()[-2], std::ssize(rows));
  }
  const auto fold = [&](const Real* plane, const auto& down, const auto& across) -> Bounded {
    Real result = is_max ? -inf : 0;
    Real size = 0;
    for (const Tap& y : down) {
      for (const Tap& x : across) {
        const Real value = plane[y.position * width + x.position];
        const Real term = value * y.weight * x.weight;
        result = !is_max ? result + term : std::isnan(value) || value > result ? value : result;
        size += std::fabs(term);
      }
    }
    if (is_max) return {result};
    const Real slack = (down.size() + across.size() + 2) * epsilon(input.dtype()) * size;
    if (input.dtype() == DType::u8) {
      const auto pixel = [](Real sum) { return std::clamp(std::floor(sum + 0.5L), 0.0L, 255.0L); };
      const Real low = pixel(result - slack);
      const Real high = pixel(result + slack);
      return {(low + high) / 2, (high - low) / 2};
    }
    // A weight is found in f64 from a position, whose last bit it inherits.
    return {result, slack + 0x1p-48L * (width + height)};
  };
  for (std::size_t first = 0; first < input.values().size(); first += height * width) {
    for (const auto& down : rows) {
      for (const auto& across : columns) {
        expected.elements.push_back(fold(&input.values()[first], down, across));
      }
    }
  }
  return expected;
}

struct PoolAxis {
  std::int64_t kernel;
  std::int64_t stride;
  std::int64_t padding;
  std::int64_t dilation;
};

AxisTaps pool_taps(std::int64_t extent, PoolAxis axis, bool ceil_mode, bool counts_padding) {
  AxisTaps windows;
  const std::int64_t span = (axis.kernel - 1) * axis.dilation + 1;
  for (std::int64_t start = -axis.padding;; start += axis.stride) {
    const std::int64_t overhang = start + span - extent - axis.padding;
    if (overhang > 0 && !(ceil_mode && overhang < axis.stride)) return windows;
    if (ceil_mode && start >= extent) return windows;
    std::vector<Tap>& taps = windows.emplace_back();
    std::int64_t divisor = 0;
    for (std::int64_t at = start; at < start + span; at += axis.dilation) {
      const bool is_inside = at >= 0 && at < extent;
      if (is_inside) taps.push_back({at});
      if (is_inside || (counts_padding && at < extent + axis.padding)) ++divisor;
    }
    for (Tap& tap : taps) tap.weight = 1.0L / divisor;
  }
}

AxisTaps adaptive_taps(std::int64_t inputs, std::int64_t outputs) {
  AxisTaps windows(outputs);
  for (std::int64_t i = 0; i < outputs; ++i) {
    for (std::int64_t at = 0; at < inputs; ++at) {
      if ((at + 1) * outputs > i * inputs && at * outputs < (i + 1) * inputs) {
        windows[i].push_back({at});
      }
    }
    for (Tap& tap : windows[i]) tap.weight = 1.0L / windows[i].size();
  }
  return windows;
}

/// Keys's kernel, in powers of the distance.
Real keys_weight(Real distance, Real a) {
  const Real x = std::fabs(distance);
  if (x <= 1) return (a + 2) * x * x * x - (a + 3) * x * x + 1;
  return x < 2 ? a * x * x * x - 5 * a * x * x + 8 * a * x - 4 * a : 0;
}

AxisTaps resize_taps(std::int64_t inputs, std::int64_t outputs, const InterpolateOptions& options) {
  const bool is_cubic = options.mode == Interpolation::bicubic;
  const Real scale = options.align_corners ? Real(inputs - 1) / std::max<Real>(outputs - 1, 1)
                                           : Real(inputs) / outputs;
  const auto weight_at = [&](Real distance, Real a) {
    return is_cubic ? keys_weight(distance, a) : std::max(1 - std::fabs(distance), 0.0L);
  };
  AxisTaps windows(outputs);
  for (std::int64_t i = 0; i < outputs; ++i) {
    const Real centre = options.align_corners ? i * scale : (i + 0.5L) * scale - 0.5L;
    Real total = 0;
    for (std::int64_t at = -2; at < inputs + 2; ++at) {
      const std::int64_t inside = std::clamp<std::int64_t>(at, 0, inputs - 1);
      const Real weight = !options.antialias ? weight_at(at - centre, -0.75)
                          : at == inside ? weight_at((at - centre) / std::max(scale, 1.0L), -0.5)
                                         : 0;
      if (weight != 0) windows[i].push_back({inside, weight});
      total += weight;
    }
    for (Tap& tap : windows[i]) tap.weight /= total;
  }
  return windows;
}

/// Few or many channels, and rows that are shorter or longer than a vector and a tile.
Dims draw_image_shape(Random& random, bool is_signal) {
  const std::int64_t channels = random.pick({1, 2, 3, 3, 8, 17, 70});
  Dims shape{random.between(1, 2), channels, random.between(7, 12),
             channels > 8 ? random.between(7, 12) : random.pick({7, 16, 37, 150})};
  if (is_signal) shape.erase(shape.begin() + 2);
  return shape;
}

/// The numbers of the last axes.
PerAxis of_axes(const std::array<PoolAxis, 2>& axes, std::int64_t PoolAxis::*field,
                bool is_signal) {
  return is_signal ? PerAxis(axes[1].*field) : PerAxis{axes[0].*field, axes[1].*field};
}

void check_pool(DType dtype, bool is_max, bool is_signal, Random& random) {
  const Values finite = is_floating(dtype) ? uniform(random, -9, -1) : whole(random, 0, 100);
  const auto values = [&](std::int64_t at) {
    return is_floating(dtype) && random.one_in(200) ? random.pick({nan, inf, -inf}) : finite(at);
  };
  const Operand input = draw_image(dtype, draw_image_shape(random, is_signal), values, random);
  std::array<PoolAxis, 2> axes{};
  for (PoolAxis& axis : axes) {
    axis = {random.between(1, 4), random.between(1, 3), 0, is_max ? random.between(1, 2) : 1};
    axis.padding = random.between(0, axis.kernel / 2);
  }
  const bool ceil_mode = random.one_in(2);
  const bool counts_padding = random.one_in(2);
  const auto taps = [&](int axis) {
    return pool_taps(input.shape().end()[axis - 2], axes[axis], ceil_mode, counts_padding);
  };
  const PerAxis kernel = of_axes(axes, &PoolAxis::kernel, is_signal);
  const PerAxis stride = of_axes(axes, &PoolAxis::stride, is_signal);
  const PerAxis padding = of_axes(axes, &PoolAxis::padding, is_signal);
  const PerAxis dilation = of_axes(axes, &PoolAxis::dilation, is_signal);
  const auto run = [&](const Tensor& out) {
    const Tensor& x = input.tensor();
    const MaxPoolOptions max{stride, padding, dilation, ceil_mode, out};
    const AvgPoolOptions mean{stride, padding, ceil_mode, counts_padding, {}, out};
    if (is_max) return is_signal ? max_pool1d(x, kernel, max) : max_pool2d(x, kernel, max);
    return is_signal ? avg_pool1d(x, kernel, mean) : avg_pool2d(x, kernel, mean);
  };
  INFO("kernel " << kernel.values << ", stride " << stride.values << ", padding " << padding.values
                 << ", dilation " << dilation.values << ", ceil_mode " << ceil_mode);
  check_image_op({"image", is_max ? "max_pool" : "avg_pool", run}, input,
                 resampled(input, is_signal ? AxisTaps() : taps(0), taps(1), is_max), random);
}

void check_adaptive_pool(DType dtype, bool is_max, bool is_signal, Random& random) {
  const Operand input =
      draw_image(dtype, draw_image_shape(random, is_signal), uniform(random, 1, 99), random);
  const std::int64_t height = random.pick({1, 1, 3, 13});
  const std::int64_t width = height == 1 ? random.between(1, 2) : random.between(2, 20);
  const auto run = [&](const Tensor& out) {
    const Tensor& x = input.tensor();
    if (is_signal) {
      return is_max ? adaptive_max_pool1d(x, width, {out}) : adaptive_avg_pool1d(x, width, {out});
    }
    return is_max ? adaptive_max_pool2d(x, {height, width}, {out})
                  : adaptive_avg_pool2d(x, {height, width}, {out});
  };
  const AxisTaps rows = is_signal ? AxisTaps() : adaptive_taps(input.shape()[2], height);
  check_image_op({"image", is_max ? "adaptive_max_pool" : "adaptive_avg_pool", run}, input,
                 resampled(input, rows, adaptive_taps(input.shape().back(), width), is_max),
                 random);
}

void check_resize(const Operand& input, InterpolateOptions options, Random& random) {
  const Shape& size = options.size.values;
  const auto taps = [&](int back) {
    return resize_taps(input.shape().end()[-back], size.end()[-back], options);
  };
  const auto run = [&](const Tensor& out) {
    options.out = out;
    return interpolate(input.tensor(), options);
  };
  INFO("mode " << static_cast<int>(options.mode) << ", align_corners " << options.align_corners
               << ", antialias " << options.antialias);
  check_image_op({"image", "interpolate", run}, input,
                 resampled(input, size.size() == 1 ? AxisTaps() : taps(2), taps(1), false), random);
}

std::vector<DType> pooled_dtypes(bool is_max) {
  std::vector<DType> dtypes{DType::f32, DType::bf16, DType::f16, DType::f64};
  if (is_max) dtypes.insert(dtypes.end(), {DType::u8, DType::i32});
  return dtypes_to_check(dtypes, 1);
}

Tensor row_on_device(const std::vector<float>& values) {
  return from_values(values, {1, 1, std::ssize(values)}, device_under_test());
}

}  // namespace

TEST_CASE("pooling takes any window, and never picks its padding", "[ops][image]") {
  Random random(1600);
  for (const bool is_max : {true, false}) {
    for (const DType dtype : pooled_dtypes(is_max)) {
      for (int trial = 0; trial < trials(dtype == DType::f32 ? 24 : 6); ++trial) {
        check_pool(dtype, is_max, trial % 4 == 3, random);
        if (trial % 2 == 0) check_adaptive_pool(dtype, is_max, trial % 8 == 4, random);
      }
    }
  }
}

TEST_CASE("pooling has the results that are worked out by hand", "[ops][image]") {
  using Floats = std::vector<float>;
  const Tensor x = row_on_device({2, 4, 6, 8, 10});
  CHECK(max_pool1d(x, 2).to_vector<float>() == Floats{4, 8});
  CHECK(max_pool1d(x, 2, {.ceil_mode = true}).to_vector<float>() == Floats{4, 8, 10});
  // A fourth window would start in the padding.
  CHECK(avg_pool1d(x, 2, {.padding = 1, .ceil_mode = true}).to_vector<float>() == Floats{1, 5, 9});
  CHECK(avg_pool1d(x, 2, {.padding = 1, .count_include_pad = false}).to_vector<float>() ==
        Floats{2, 5, 9});
  CHECK(avg_pool2d(x, {1, 2}, {.divisor_override = -4}).to_vector<float>() == Floats{-1.5, -3.5});
}

TEST_CASE("interpolate filters floats and u8, larger and smaller", "[ops][image]") {
  Random random(1601);
  for (const DType dtype :
       dtypes_to_check({DType::f32, DType::u8, DType::bf16, DType::f16, DType::f64}, 2)) {
    for (int trial = 0; trial < trials(dtype == DType::f32 ? 24 : 8); ++trial) {
      const bool is_signal = trial % 8 == 7;
      const Values values = dtype == DType::u8 ? whole(random, 0, 255) : uniform(random, -1, 1);
      const Operand input = draw_image(dtype, draw_image_shape(random, is_signal), values, random);
      const std::int64_t width = random.between(1, input.shape().back() * 3 / 2);
      const bool antialias = random.one_in(2);
      check_resize(input,
                   {.size = is_signal ? PerAxis(width) : PerAxis{random.between(1, 14), width},
                    .mode = is_signal        ? Interpolation::linear
                            : trial % 2 == 0 ? Interpolation::bicubic
                                             : Interpolation::bilinear,
                    .align_corners = !antialias && random.one_in(2),
                    .antialias = antialias},
                   random);
    }
  }
}

TEST_CASE("interpolate picks the nearest pixel of any dtype", "[ops][image]") {
  Random random(1602);
  for (const DType dtype : dtypes_to_check({DType::f32, DType::u8, DType::i64, DType::c64}, 1)) {
    for (const bool is_exact : {false, true}) {
      // Each scale is exact in f32.
      const Operand input = draw_image(dtype, {2, 3, 12, 20}, whole(random, 0, 255), random);
      const auto taps = [&](std::int64_t inputs, std::int64_t outputs) {
        AxisTaps windows;
        for (std::int64_t i = 0; i < outputs; ++i) {
          windows.push_back({{(2 * i + (is_exact ? 1 : 0)) * inputs / (2 * outputs)}});
        }
        return windows;
      };
      const auto run = [&](const Tensor& out) {
        const Interpolation mode = is_exact ? Interpolation::nearest_exact : Interpolation::nearest;
        return interpolate(input.tensor(), {.size = {8, 32}, .mode = mode, .out = out});
      };
      check_image_op({"image", "interpolate", run}, input,
                     resampled(input, taps(12, 8), taps(20, 32), true), random);
    }
  }
}

TEST_CASE("resizing to the same size changes nothing, even beside an infinity", "[ops][image]") {
  const std::vector<float> values{1, std::numeric_limits<float>::infinity(), 3, 0.1F};
  for (const Interpolation mode : {Interpolation::bilinear, Interpolation::bicubic}) {
    const Tensor image = row_on_device(values).unsqueeze(0);
    CHECK(interpolate(image, {.scale_factor = {1}, .mode = mode}).to_vector<float>() == values);
  }
}

TEST_CASE("a large image is resampled in tiles", "[ops][image][threads]") {
  if (skips_large_case()) return;
  Random random(1603);
  for (const Layout& layout : {dense({1, 2, 90, 700}), channels_last({1, 48, 9, 300})}) {
    const Operand input(DType::f32, layout, uniform(random, -1, 1));
    check_resize(input, {.size = {40, 170}, .mode = Interpolation::bilinear, .antialias = true},
                 random);
  }
  const Operand wide(DType::f32, dense({1, 1, 3, 2500}), uniform(random, -1, 1));
  check_resize(wide, {.size = {5, 3001}, .mode = Interpolation::bicubic}, random);
  // A window that is longer than any buffer, and than one batch of the decomposition.
  const Operand signal(DType::f32, dense({1, 1, 20'060}), uniform(random, -1, 1));
  const auto run = [&](const Tensor& out) {
    return max_pool1d(signal.tensor(), 20'000, {.stride = 1, .out = out});
  };
  const AxisTaps taps = pool_taps(20'060, {20'000, 1, 0, 1}, false, false);
  check_image_op({"image", "max_pool", run}, signal, resampled(signal, {}, taps, true), random);
}

TEST_CASE("ops on images keep their layout, and can be recorded", "[ops][image]") {
  const Device device = device_under_test();
  for (const bool is_last : {false, true}) {
    const Tensor x =
        is_last ? empty({1, 4, 4, 2}, device).permute({0, 3, 1, 2}) : empty({1, 2, 4, 4}, device);
    const Tensor unit = ones({2}, device);
    std::vector<Tensor> results;
    const Recording step = record(device, [&] {
      results = {max_pool2d(x, 2),
                 adaptive_avg_pool2d(x, 2),
                 interpolate(x, {.scale_factor = {2}, .mode = Interpolation::bilinear}),
                 pad(x, {1, 1, 1, 1}, {.mode = PadMode::reflect}),
                 batch_norm(x, unit, unit, {.bias = unit, .eps = 0}),
                 group_norm(x, 1, {.bias = x.select(0, 0).select(1, 0).select(1, 0)})};
    });
    for (const float value : {4.0F, 8.0F}) {
      fill(x, value);
      step.replay();
      for (const Tensor& result : results) {
        CHECK(result.to_vector<float>() == std::vector<float>(result.numel(), value));
        CHECK((is_last ? result.permute({0, 2, 3, 1}) : result).is_contiguous());
      }
    }
  }
}

}  // namespace tenon::test::op
