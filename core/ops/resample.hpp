// Pooling and resizing are one job. Each op only says which inputs make each output, axis by axis.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ops/call.hpp"

namespace tenon::detail {

/// The host's tables for one `AxisWindows`.
struct WindowTable {
  void add(std::int64_t first, std::int64_t taps) { ranges.insert(ranges.end(), {first, taps}); }

  std::vector<std::int64_t> ranges{};
  /// None for a maximum. Otherwise each window has as many: one for all its taps, or one for each.
  std::vector<double> weights{};
  std::int64_t step = 1;
};

/// Gives the table of a spatial axis, counted from the first.
using WindowsOf = std::function<WindowTable(int axis, std::int64_t inputs, std::int64_t outputs)>;

/// Resamples the last axes of `input`, which are one or two, to the extents `size`.
Tensor resample(const Call& call, const Tensor& input, const Shape& size, const Tensor& out,
                const WindowsOf& windows_of);

/// The windows of adaptive pooling.
WindowTable adaptive_windows(std::int64_t inputs, std::int64_t outputs, bool averages);

}  // namespace tenon::detail
