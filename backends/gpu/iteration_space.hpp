// The axes of a job, and their splitting into parts that a kernel can index in 32 bits.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "gpu/arguments.hpp"
#include "tenon/plugin/transfer.hpp"

namespace tenon::gpu {

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t by) {
  return (count + by - 1) / by;
}

/// No part has more elements than this, and no operand of a part spans as many.
inline constexpr std::int64_t max_span = std::int64_t{1} << 30;

struct PartLimits {
  int rank = max_launch_rank;
  std::int64_t count = max_span;
  /// Rows of this length or less are never split, however far their operands span.
  std::int64_t whole_row = 1;
};

/// Extents, the slowest first, and each operand's offset and strides. The last axis is the row.
/// Splitting leaves the axes in place, so some may have one element.
class IterationSpace {
 public:
  using Visit = std::function<void(const IterationSpace&)>;

  struct Operand {
    std::int64_t offset;
    std::array<std::int64_t, max_rank> strides;
  };

  struct Range {
    std::int64_t begin;
    std::int64_t end;
  };

  /// Operands with null strides have strides of 0.
  explicit IterationSpace(const JobShape& shape, std::initializer_list<Elements> elements = {});

  void add_operand(const Elements& elements);

  /// The operand lies in the order of the axes, `step` apart.
  void add_dense_operand(std::int64_t step);

  /// It becomes the row. No operand moves along it.
  void add_axis(std::int64_t extent);

  JobShape shape() const { return {rank, extents.data()}; }
  std::int64_t count() const;
  int row_axis() const { return rank - 1; }
  std::int64_t row_length() const { return extents[row_axis()]; }
  std::int64_t row_stride(int operand) const { return operands[operand].strides[row_axis()]; }

  /// The greatest of the operand's positions.
  std::int64_t last_position(int operand) const;

  IterationSpace slice(int axis, Range range) const;

  /// Without its axes of one element. At least one axis is left.
  IterationSpace squeezed() const;

  /// Moves axis `from` back to the place `to`.
  void move_axis(int from, int to);

  /// The parts of one axis come in order.
  void for_each_part(const Visit& visit, const PartLimits& limits = {}) const;

  /// As `for_each_part`, but the ends of long rows are parts of their own if they would keep
  /// `operand` from having `max_lanes`.
  void for_each_aligned_part(int operand, int max_lanes, const Visit& visit,
                             const PartLimits& limits = {}) const;

  /// The elements of a row that are whole, aligned packets of the operand. All of them, if the row
  /// has fewer than `min_packets`.
  Range aligned_range(int operand, int max_lanes, std::int64_t min_packets) const;

  /// The largest power of two, up to `limit`, that divides the operand's offset and strides.
  int alignment(int operand, int limit) const;

  /// How many neighbours of the operand along `axis` can be moved in each aligned access.
  int lanes(int operand, int max_lanes, int axis) const;
  int lanes(int operand, int max_lanes) const { return lanes(operand, max_lanes, row_axis()); }

  // A part as a kernel takes it: the fastest axis first, and no other axis of one element.

  /// In items of `lanes` elements, or of fewer at the end of a row.
  Axes axes(int lanes) const;
  void write_strides(int operand, std::span<std::int32_t> out) const;
  StridedOperand strided(int operand) const;

  int rank;
  std::array<std::int64_t, max_rank> extents{};
  std::vector<Operand> operands;

 private:
  bool is_launched(int axis) const { return extents[axis] > 1 || axis == row_axis(); }
  int stride_alignment(int operand, int limit, int skipped_axis) const;
  int axis_to_split(const PartLimits& limits) const;
};

}  // namespace tenon::gpu
