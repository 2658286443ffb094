// PyTorch's pooling. An input is [batch, channels, length] or [batch, channels, height, width],
// with any strides, and the batch axis may be left out. The result is channels-last if the input
// is. Averages are of floats. A maximum is NaN if any of its inputs is. A window that holds only
// padding is an error, where PyTorch gives -infinity.
//
// Pooling, `interpolate` and the norms over channels copy an input that has gaps. They write `out`
// directly if it has the layout and dtype of the input.
#pragma once

#include <cstdint>
#include <optional>

#include "tenon/ops/options.hpp"
#include "tenon/ops/per_axis.hpp"

namespace tenon {

struct MaxPoolOptions {
  PerAxis stride{};     ///< The kernel size, if it is not given.
  PerAxis padding = 0;  ///< On both sides, and at most half the kernel size. It is never picked.
  PerAxis dilation = 1;
  bool ceil_mode = false;  ///< The last window may hang over the end.
  Tensor out{};
  Stream stream{};
};

struct AvgPoolOptions {
  PerAxis stride{};
  PerAxis padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;  ///< The padding counts as zeros.
  std::optional<std::int64_t> divisor_override{};
  Tensor out{};
  Stream stream{};
};

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define TENON_POOL(name, size, Options)                                                    \
  TENON_API Tensor name(const Tensor& input, const PerAxis& size, const Options& options); \
  [[nodiscard]] inline Tensor name(const Tensor& input, const PerAxis& size) {             \
    return name(input, size, Options{});                                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

TENON_POOL(max_pool1d, kernel_size, MaxPoolOptions)
TENON_POOL(max_pool2d, kernel_size, MaxPoolOptions)
TENON_POOL(avg_pool1d, kernel_size, AvgPoolOptions)
TENON_POOL(avg_pool2d, kernel_size, AvgPoolOptions)

// Of n inputs and m outputs, output i covers from floor(i * n / m) up to ceil((i + 1) * n / m).
TENON_POOL(adaptive_max_pool1d, output_size, OpOptions)
TENON_POOL(adaptive_max_pool2d, output_size, OpOptions)
TENON_POOL(adaptive_avg_pool1d, output_size, OpOptions)
TENON_POOL(adaptive_avg_pool2d, output_size, OpOptions)
#undef TENON_POOL

}  // namespace tenon
