#include "gpu/iteration_space.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

namespace tenon::gpu {
namespace {

constexpr int no_axis = -1;

}  // namespace

IterationSpace::IterationSpace(const JobShape& shape, std::initializer_list<Elements> elements)
    : rank(shape.rank) {
  std::copy_n(shape.extents, rank, extents.begin());
  operands.reserve(4);
  for (const Elements& each : elements) add_operand(each);
}

void IterationSpace::add_operand(const Elements& elements) {
  Operand& operand = operands.emplace_back(Operand{elements.offset, {}});
  if (elements.strides != nullptr) std::copy_n(elements.strides, rank, operand.strides.begin());
}

void IterationSpace::add_dense_operand(std::int64_t step) {
  Operand& operand = operands.emplace_back();
  for (int axis = rank; axis-- > 0; step *= extents[axis]) operand.strides[axis] = step;
}

void IterationSpace::add_axis(std::int64_t extent) {
  for (Operand& operand : operands) operand.strides[rank] = 0;
  extents[rank++] = extent;
}

std::int64_t IterationSpace::count() const {
  return std::accumulate(extents.data(), extents.data() + rank, std::int64_t{1}, std::multiplies());
}

std::int64_t IterationSpace::last_position(int operand) const {
  std::int64_t position = operands[operand].offset;
  for (int axis = 0; axis < rank; ++axis) {
    position += (extents[axis] - 1) * std::max<std::int64_t>(operands[operand].strides[axis], 0);
  }
  return position;
}

IterationSpace IterationSpace::slice(int axis, Range range) const {
  IterationSpace part = *this;
  part.extents[axis] = range.end - range.begin;
  for (Operand& operand : part.operands) operand.offset += range.begin * operand.strides[axis];
  return part;
}

IterationSpace IterationSpace::squeezed() const {
  IterationSpace result = *this;
  for (int axis = rank; axis-- > 0 && result.rank > 1;) {
    if (extents[axis] == 1) result.move_axis(axis, --result.rank);
  }
  return result;
}

void IterationSpace::move_axis(int from, int to) {
  const auto move = [&](std::int64_t* values) {
    std::rotate(values + from, values + from + 1, values + to + 1);
  };
  move(extents.data());
  for (Operand& operand : operands) move(operand.strides.data());
}

int IterationSpace::axis_to_split(const PartLimits& limits) const {
  int outer_axes = 0;
  int shortest = no_axis;
  for (int axis = 0; axis < row_axis(); ++axis) {
    if (!is_launched(axis)) continue;
    ++outer_axes;
    if (shortest == no_axis || extents[axis] < extents[shortest]) shortest = axis;
  }
  if (outer_axes >= limits.rank) return shortest;

  const int splittable = row_length() > limits.whole_row ? rank : rank - 1;
  for (const Operand& operand : operands) {
    const auto span = [&](int axis) {
      return (extents[axis] - 1) * std::abs(operand.strides[axis]);
    };
    std::int64_t total = 0;
    int widest = 0;
    for (int axis = 0; axis < splittable; ++axis) {
      total += span(axis);
      if (span(axis) > span(widest)) widest = axis;
    }
    if (total >= max_span) return widest;
  }
  if (count() <= limits.count) return no_axis;
  return static_cast<int>(std::max_element(extents.data(), extents.data() + splittable) -
                          extents.data());
}

void IterationSpace::for_each_part(const Visit& visit, const PartLimits& limits) const {
  const int axis = axis_to_split(limits);
  if (axis == no_axis) return visit(*this);
  // Splitting at a power of two keeps both parts aligned.
  const auto middle = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(extents[axis] - 1));
  for (const Range range : {Range{0, middle}, Range{middle, extents[axis]}}) {
    slice(axis, range).for_each_part(visit, limits);
  }
}

void IterationSpace::for_each_aligned_part(int operand, int max_lanes, const Visit& visit,
                                           const PartLimits& limits) const {
  // A shorter row gains less from its packets than another launch costs.
  const Range body = aligned_range(operand, max_lanes, 1 << 13);
  if (body.end - body.begin == row_length()) return for_each_part(visit, limits);
  for (const Range range : {Range{0, body.begin}, body, Range{body.end, row_length()}}) {
    if (range.begin != range.end) slice(row_axis(), range).for_each_part(visit, limits);
  }
}

IterationSpace::Range IterationSpace::aligned_range(int operand, int max_lanes,
                                                    std::int64_t min_packets) const {
  const int packet = stride_alignment(operand, max_lanes, row_axis());
  if (row_stride(operand) != 1 || row_length() < min_packets * packet) return {0, row_length()};
  const std::int64_t begin = -operands[operand].offset & (packet - 1);
  return {begin, row_length() - (row_length() - begin) % packet};
}

int IterationSpace::stride_alignment(int operand, int limit, int skipped_axis) const {
  std::int64_t bits = limit;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != skipped_axis && extents[axis] > 1) bits |= operands[operand].strides[axis];
  }
  return static_cast<int>(bits & -bits);
}

int IterationSpace::alignment(int operand, int limit) const {
  return static_cast<int>(
      std::gcd(stride_alignment(operand, limit, no_axis), operands[operand].offset));
}

int IterationSpace::lanes(int operand, int max_lanes, int axis) const {
  if (operands[operand].strides[axis] != 1) return 1;
  return static_cast<int>(std::gcd(stride_alignment(operand, max_lanes, axis),
                                   operands[operand].offset | extents[axis]));
}

Axes IterationSpace::axes(int lanes) const {
  Axes result{1, 0, {}};
  std::ranges::fill(result.divisors, divisor_of(1));
  for (int axis = rank; axis-- > 0;) {
    if (!is_launched(axis)) continue;
    const Divisor divisor = divisor_of(divide_up(extents[axis], axis == row_axis() ? lanes : 1));
    result.divisors[result.rank++] = divisor;
    result.items *= divisor.extent;
  }
  return result;
}

void IterationSpace::write_strides(int operand, std::span<std::int32_t> out) const {
  auto next = out.begin();
  for (int axis = rank; axis-- > 0;) {
    if (!is_launched(axis)) continue;
    *next++ = extents[axis] > 1 ? static_cast<std::int32_t>(operands[operand].strides[axis]) : 0;
  }
}

StridedOperand IterationSpace::strided(int operand) const {
  StridedOperand result{operands[operand].offset, {}};
  write_strides(operand, result.strides);
  return result;
}

}  // namespace tenon::gpu
