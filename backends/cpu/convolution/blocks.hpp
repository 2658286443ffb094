// Cutting a convolution's output into blocks for the caches and the threads.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "compute/context.hpp"
#include "tenon/plugin/convolution.hpp"

namespace tenon::cpu {

struct OutputBlock {
  std::int64_t pixels() const { return images.size() * rows.size() * columns.size(); }

  std::int64_t group;
  Range images;
  Range rows;
  Range columns;
  Range channels;  ///< Within the group.
};

/// Each axis is cut into parts whose sizes differ by at most one unit.
class BlockGrid {
 public:
  enum Axis { group, images, rows, columns, channels };

  /// Rows and columns are cut at multiples of `side`, and channels at multiples of `panel`.
  BlockGrid(const std::array<std::int64_t, 5>& extents, std::int64_t side, std::int64_t panel)
      : extents_(extents), units_{1, 1, side, side, panel}, parts_{extents[group], 1, 1, 1, 1} {}

  /// Cuts `axis` into parts of at most `max` elements, or of one unit.
  void limit(Axis axis, std::int64_t max) {
    const std::int64_t units = std::max<std::int64_t>(max / units_[axis], 1);
    parts_[axis] = std::max(parts_[axis], divide_up(units_along(axis), units));
  }

  /// Cuts the images first, then the rows, then the columns.
  void limit_pixels(std::int64_t max);

  /// Cuts further, until the blocks can be dealt evenly to `tasks`. Each block prepares its own
  /// weights and input, which takes as long as `weight_cost` pixels and `input_cost` channels do.
  void balance(std::int64_t tasks, std::int64_t weight_cost, std::int64_t input_cost);

  std::int64_t count() const;
  OutputBlock operator[](std::int64_t number) const;

  /// It starts at 0, and has whole units.
  OutputBlock largest() const {
    return {0,
            {0, size_along(images)},
            {0, size_along(rows)},
            {0, size_along(columns)},
            {0, size_along(channels)}};
  }

  /// Calls `body(block, scratch)` for every block, with `scratch_bytes` for its thread.
  void run(const ComputeContext& context, const JobContext& job, std::int64_t nanoseconds,
           std::int64_t scratch_bytes, const auto& body) const {
    ScratchPool buffers(job, scratch_bytes);
    context.parallel_for(count(), nanoseconds, [&](std::int64_t begin, std::int64_t end) {
      const ScratchPool::Lease memory(buffers);
      for (; begin < end; ++begin) body((*this)[begin], memory.data());
    });
  }

 private:
  std::int64_t units_along(int axis) const { return divide_up(extents_[axis], units_[axis]); }
  std::int64_t size_along(int axis) const {
    return divide_up(units_along(axis), parts_[axis]) * units_[axis];
  }

  std::array<std::int64_t, 5> extents_;
  std::array<std::int64_t, 5> units_;
  std::array<std::int64_t, 5> parts_;
};

/// Calls `visit` with consecutive ranges of up to `step` that cover `whole`.
void for_each_range(Range whole, std::int64_t step, const auto& visit) {
  for (std::int64_t begin = whole.begin; begin < whole.end; begin += step) {
    visit(Range{begin, std::min(begin + step, whole.end)});
  }
}

/// The places of a thread's buffers within its scratch memory.
struct ScratchLayout {
  /// Gives the new buffer's offset.
  std::int64_t add(std::int64_t size) {
    bytes += round_up_to_lines(size);
    return bytes - round_up_to_lines(size);
  }

  std::int64_t bytes = 0;
};

}  // namespace tenon::cpu
