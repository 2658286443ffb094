// Cuts the axes of a job into parts that a kernel can walk in 32 bits.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "gpu/compute/arguments.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon::gpu {

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t by) {
  return (count + by - 1) / by;
}

/// While it is being cut, its axes stay in place, and some may have one element.
class Nest : public plugin::LoopNest<most_map_operands> {
 public:
  using Visit = std::function<void()>;

  /// No part has more elements than this, or reaches farther.
  static constexpr std::int64_t farthest = std::int64_t{1} << 30;

  explicit Nest(int operand_count) : LoopNest(operand_count) {}

  /// With no operand yet.
  explicit Nest(const JobShape& shape);

  /// With null strides, they are all 0.
  void add_operand(std::int64_t offset, const std::int64_t* operand_strides);
  void add_operand(const Elements& elements) { add_operand(elements.offset, elements.strides); }

  /// The operand lies in the order of the axes, `step` apart.
  void add_dense_operand(std::int64_t step);

  std::int64_t count() const;
  std::int64_t row_length() const { return extents[rank - 1]; }
  std::int64_t row_stride(int operand) const { return strides[operand][rank - 1]; }

  /// Becomes each of its parts in turn. Those of one axis come in order.
  void for_each_part(const Visit& visit, int most_rank = most_walked_axes,
                     std::int64_t most_count = farthest);

  /// As `for_each_part`, but the ends of long rows are parts of their own if they would keep
  /// `operand` from having `lanes`.
  void for_each_aligned_part(int operand, int lanes, const Visit& visit,
                             int most_rank = most_walked_axes);

  /// The largest power of two, up to `most`, that divides the operand's offset and all its strides.
  int alignment(int operand, int most) const;

  /// How many neighbours of the operand, up to `most`, can be moved in each aligned access.
  int lanes(int operand, int most) const;

  /// Of a part, in items of `lanes` elements.
  Axes axes(int lanes) const;
  void write_strides(int operand, std::span<std::int32_t> out) const;
  Walked walked(int operand) const;

 private:
  /// The last axis counts even with one element.
  bool is_walked(int axis) const { return extents[axis] > 1 || axis == rank - 1; }
  int pitch(int operand, int axis_count, int most) const;
  int axis_to_cut(int most_rank, std::int64_t most_count) const;
  void cut(int axis, std::int64_t at, const Visit& visit);
};

}  // namespace tenon::gpu
