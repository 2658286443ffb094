// Cutting a job's axes into boxes, and stepping through them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "compute/context.hpp"

namespace tenon::cpu {

// NOLINTBEGIN(clang-analyzer-core.*): it lets a rank be anything, and reads past the axes.
struct Grid {
  /// Each box starts as one element.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only `rank` axes are read.
  explicit Grid(const JobShape& axes) : shape(axes) {
    for (int axis = 0; axis < shape.rank; ++axis) box[axis] = 1;
  }

  std::int64_t boxes_along(int axis) const { return divide_up(shape.extents[axis], box[axis]); }

  std::int64_t boxes() const {
    std::int64_t count = 1;
    for (int axis = 0; axis < shape.rank; ++axis) count *= boxes_along(axis);
    return count;
  }

  JobShape shape;
  std::int64_t box[max_rank];
};

/// One box of a grid, in row-major order.
class BoxCursor {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only `rank` axes are read.
  BoxCursor(const Grid& grid, std::int64_t number) : grid_(grid) {
    for (int axis = grid.shape.rank - 1; axis >= 0; --axis) {
      const std::int64_t outer = number == 0 || axis == 0 ? 0 : number / grid.boxes_along(axis);
      start_[axis] =
          (outer == 0 ? number : number - outer * grid.boxes_along(axis)) * grid.box[axis];
      number = outer;
    }
  }

  /// Several `boxes` must not pass the end of the last axis.
  void advance(std::int64_t boxes = 1) {
    for (int axis = grid_.shape.rank - 1; axis >= 0; --axis, boxes = 1) {
      start_[axis] += boxes * grid_.box[axis];
      if (start_[axis] < grid_.shape.extents[axis]) return;
      start_[axis] = 0;
    }
  }

  std::int64_t start(int axis) const { return start_[axis]; }
  std::int64_t extent(int axis) const {
    return std::min(grid_.box[axis], grid_.shape.extents[axis] - start_[axis]);
  }

  /// Of the box's first element.
  std::int64_t position(const std::int64_t* strides) const {
    std::int64_t position = 0;
    for (int axis = 0; axis < grid_.shape.rank; ++axis) position += start_[axis] * strides[axis];
    return position;
  }

  Byte* address(const Elements& elements) const {
    return address_of(elements, position(elements.strides));
  }

 private:
  const Grid& grid_;
  std::int64_t start_[max_rank];
};
// NOLINTEND(clang-analyzer-core.*)

/// Threads share a job's elements in multiples of this, which is whole cache lines and blocks.
inline constexpr std::int64_t run_granule = 256;

/// Calls `visit(row, column, count, rows)` for the parts of rows that hold granules [begin, end).
/// With `Batches`, whole rows that are neighbours along the axis before the last come in one call.
template <bool Batches, class Visit>
void for_each_rows(const JobShape& shape, std::int64_t begin, std::int64_t end, Visit visit) {
  const int last = shape.rank - 1;
  const std::int64_t length = shape.extents[last];
  const Grid grid({last, shape.extents});
  const std::int64_t first = begin * run_granule;
  const std::int64_t first_row = first < length ? 0 : first / length;
  BoxCursor row(grid, first_row);
  std::int64_t column = first - first_row * length;
  for (std::int64_t left = std::min(end * run_granule, count_of(shape)) - first; left > 0;) {
    const std::int64_t count = std::min(length - column, left);
    const std::int64_t rows =
        Batches && column == 0 && left > length
            ? std::min(left / length, shape.extents[last - 1] - row.start(last - 1))
            : 1;
    visit(row, column, count, rows);
    left -= rows * count;
    column = 0;
    row.advance(rows);
  }
}

/// The same, a row at a time: it calls `visit(row, column, count)`.
template <class Visit>
void for_each_run(const JobShape& shape, std::int64_t begin, std::int64_t end, Visit visit) {
  for_each_rows<false>(shape, begin, end,
                       [&](const BoxCursor& row, std::int64_t column, std::int64_t count,
                           std::int64_t /*rows*/) { visit(row, column, count); });
}

}  // namespace tenon::cpu
