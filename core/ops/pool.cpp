#include "tenon/ops/pool.hpp"

#include <algorithm>
#include <array>

#include "ops/promotion.hpp"
#include "ops/resample.hpp"
#include "ops/spatial.hpp"
#include "tenon/ops/reduce.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;
using detail::SlidingWindow;
using detail::WindowTable;

void check_pooled(const char* operation, const Tensor& input, int axes, bool averages) {
  detail::require_spatial(operation, input.state(), axes);
  averages ? detail::require_float(operation, input.state())
           : detail::require_computable(operation, input.dtype());
}

/// `weight_of(axis, padded, taps)` gets each window's extent with and without the padding.
template <class Options, class WeightOf>
Tensor pool(const char* operation, int axes, const Tensor& input, const PerAxis& kernel_size,
            const PerAxis& dilation, const Options& options, WeightOf weight_of) {
  const Tensor* const inputs[] = {&input};
  const Call call(operation, inputs, options.stream);
  constexpr bool averages = std::is_same_v<Options, AvgPoolOptions>;
  check_pooled(operation, input, axes, averages);
  const PerAxis& stride = options.stride.values.empty() ? kernel_size : options.stride;
  SlidingWindow windows[2];
  Shape size;
  for (int axis = 0; axis < axes; ++axis) {
    const SlidingWindow& window = windows[axis] =
        SlidingWindow::of(operation, kernel_size, stride, options.padding, dilation, axis, axes);
    if (window.padding > window.taps / 2) {
      fail("{}: the padding is {}, and must be at most half the kernel size, {}", operation,
           window.padding, window.taps);
    }
    size.push_back(window.count(operation, input.state(), axis - axes, options.ceil_mode));
  }
  const auto add_windows = [&](int axis, WindowTable& table) {
    const std::int64_t extent = table.inputs;
    const SlidingWindow& window = windows[axis];
    const std::int64_t step = window.dilation;
    table.step = step;
    table.fill(averages ? 1 : 0, [&](std::int64_t i) {
      const std::int64_t start = i * window.stride - window.padding;
      const std::int64_t first = start >= 0 ? start : start + (step - 1 - start) / step * step;
      const std::int64_t end = std::min(start + window.span(), extent);
      if (first >= end) {
        fail("{}: with a dilation of {}, a window of {} holds only padding", operation, step,
             input.state().text());
      }
      const std::int64_t taps = step == 1 ? end - first : (end - first + step - 1) / step;
      const std::int64_t padded = std::min(window.taps, extent + window.padding - start);
      return detail::Window{first, taps, std::array{weight_of(axis, padded, taps)}};
    });
  };
  return detail::resample(call, input, size, options.out, add_windows);
}

Tensor max_pool(const char* operation, int axes, const Tensor& input, const PerAxis& kernel_size,
                const MaxPoolOptions& options) {
  return pool(operation, axes, input, kernel_size, options.dilation, options,
              [](const auto&... /*window*/) { return 0.0; });
}

Tensor avg_pool(const char* operation, int axes, const Tensor& input, const PerAxis& kernel_size,
                const AvgPoolOptions& options) {
  if (options.divisor_override == 0) fail("{}: divisor_override is 0", operation);
  return pool(operation, axes, input, kernel_size, 1, options,
              [&](int axis, std::int64_t padded, std::int64_t taps) {
                std::int64_t divisor = options.count_include_pad ? padded : taps;
                if (options.divisor_override) divisor = axis == 0 ? *options.divisor_override : 1;
                return 1 / static_cast<double>(divisor);
              });
}

Tensor adaptive_pool(const char* operation, int axes, bool averages, const Tensor& input,
                     const PerAxis& output_size, const OpOptions& options) {
  const Tensor* const inputs[] = {&input};
  const Call call(operation, inputs, options.stream);
  check_pooled(operation, input, axes, averages);
  Shape size;
  for (int axis = 0; axis < axes; ++axis) {
    size.push_back(detail::spatial_option(operation, "output size", output_size, axis, axes, 0));
  }
  if (size.numel() != 1) {
    return detail::resample(call, input, size, options.out, [&](int /*axis*/, WindowTable& table) {
      detail::add_adaptive_windows(table, averages);
    });
  }
  Shape shape = input.shape();
  std::fill(shape.end() - axes, shape.end(), 1);
  const ReduceOptions whole{true, call.prepare(options.out, shape, input.dtype())};
  const AxisList pixels = axes == 1 ? AxisList(-1) : AxisList{-2, -1};
  return Call::deliver(averages ? mean(input, pixels, whole) : max(input, pixels, whole),
                       options.out);
}

}  // namespace

Tensor max_pool1d(const Tensor& input, const PerAxis& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool1d", 1, input, kernel_size, options);
}
Tensor max_pool2d(const Tensor& input, const PerAxis& kernel_size, const MaxPoolOptions& options) {
  return max_pool("max_pool2d", 2, input, kernel_size, options);
}
Tensor avg_pool1d(const Tensor& input, const PerAxis& kernel_size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool1d", 1, input, kernel_size, options);
}
Tensor avg_pool2d(const Tensor& input, const PerAxis& kernel_size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool2d", 2, input, kernel_size, options);
}
Tensor adaptive_max_pool1d(const Tensor& input, const PerAxis& output_size,
                           const OpOptions& options) {
  return adaptive_pool("adaptive_max_pool1d", 1, false, input, output_size, options);
}
Tensor adaptive_max_pool2d(const Tensor& input, const PerAxis& output_size,
                           const OpOptions& options) {
  return adaptive_pool("adaptive_max_pool2d", 2, false, input, output_size, options);
}
Tensor adaptive_avg_pool1d(const Tensor& input, const PerAxis& output_size,
                           const OpOptions& options) {
  return adaptive_pool("adaptive_avg_pool1d", 1, true, input, output_size, options);
}
Tensor adaptive_avg_pool2d(const Tensor& input, const PerAxis& output_size,
                           const OpOptions& options) {
  return adaptive_pool("adaptive_avg_pool2d", 2, true, input, output_size, options);
}

}  // namespace tenon
