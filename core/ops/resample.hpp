// Pooling and resizing are one job. Each op only says which inputs make each output, axis by axis.
#pragma once

#include <cstdint>
#include <functional>
#include <tuple>

#include "ops/call.hpp"

namespace tenon::detail {

/// The inputs of one output.
template <class Weights>
struct Window {
  std::int64_t first;
  std::int64_t taps;
  Weights weights;  ///< A range of f64.
};

template <class Weights>
Window(std::int64_t, std::int64_t, Weights) -> Window<Weights>;

/// The tables of one `AxisWindows`. They are written where the cpu reads them, with no copy.
struct WindowTable {
  /// Calls `window_of(output)` for each in order. A window has `count` weights: none for a maximum,
  /// one for all its taps, or one for each.
  void fill(std::int64_t count, auto window_of) {
    auto [range, narrow, wide] = allocate(count);
    for (std::int64_t i = 0, end = outputs; i < end; ++i) {
      const auto window = window_of(i);
      if (window.taps > max_taps) max_taps = window.taps;
      *range++ = window.first;
      *range++ = window.taps;
      for (const double weight : window.weights) {
        if (narrow != nullptr) *narrow++ = static_cast<float>(weight);
        if (wide != nullptr) *wide++ = weight;
      }
    }
    finish();
  }

  /// Of the weights' two addresses, one at most is not null.
  std::tuple<std::int64_t*, float*, double*> allocate(std::int64_t count);
  void finish();

  const Tensor& input;  ///< The tables go to its device, and are f64 if it is.
  std::int64_t inputs;
  std::int64_t outputs;
  std::int64_t step = 1;
  std::int64_t max_taps = 1;
  Tensor ranges{};
  Tensor weights{};
};

/// Fills the table of a spatial axis, counted from the first.
using AddWindows = std::function<void(int axis, WindowTable& table)>;

/// Resamples the last axes of `input`, which are one or two, to the extents `size`.
Tensor resample(const Call& call, const Tensor& input, const Shape& size, const Tensor& out,
                const AddWindows& add_windows);

/// The windows of adaptive pooling.
void add_adaptive_windows(WindowTable& table, bool averages);

}  // namespace tenon::detail
