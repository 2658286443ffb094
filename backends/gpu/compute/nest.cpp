#include "gpu/compute/nest.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

namespace tenon::gpu {

Nest::Nest(const JobShape& shape) : LoopNest(0) {
  rank = shape.rank;
  std::copy_n(shape.extents, rank, extents);
}

void Nest::add_operand(std::int64_t offset, const std::int64_t* operand_strides) {
  offsets[operands] = offset;
  for (int axis = 0; axis < rank; ++axis) {
    strides[operands][axis] = operand_strides != nullptr ? operand_strides[axis] : 0;
  }
  ++operands;
}

void Nest::add_dense_operand(std::int64_t step) {
  offsets[operands] = 0;
  for (int axis = rank; axis-- > 0; step *= extents[axis]) strides[operands][axis] = step;
  ++operands;
}

std::int64_t Nest::count() const {
  return std::accumulate(extents, extents + rank, std::int64_t{1}, std::multiplies());
}

int Nest::axis_to_cut(int most_rank, std::int64_t most_count) const {
  int walked = 0;
  int shortest = -1;
  for (int axis = 0; axis + 1 < rank; ++axis) {
    if (!is_walked(axis)) continue;
    ++walked;
    if (shortest < 0 || extents[axis] < extents[shortest]) shortest = axis;
  }
  if (walked >= most_rank) return shortest;

  for (int operand = 0; operand < operands; ++operand) {
    const auto span = [&](int axis) {
      return (extents[axis] - 1) * std::abs(strides[operand][axis]);
    };
    std::int64_t reach = 0;
    int widest = 0;
    for (int axis = 0; axis < rank; ++axis) {
      reach += span(axis);
      if (span(axis) > span(widest)) widest = axis;
    }
    if (reach >= farthest) return widest;
  }
  if (count() <= most_count) return -1;
  return static_cast<int>(std::max_element(extents, extents + rank) - extents);
}

void Nest::cut(int axis, std::int64_t at, const Visit& visit) {
  const std::int64_t extent = extents[axis];
  const auto move = [&](std::int64_t steps) {
    for (int i = 0; i < operands; ++i) offsets[i] += steps * strides[i][axis];
  };
  extents[axis] = at;
  visit();
  move(at);
  extents[axis] = extent - at;
  visit();
  move(-at);
  extents[axis] = extent;
}

void Nest::for_each_part(const Visit& visit, int most_rank, std::int64_t most_count) {
  const int axis = axis_to_cut(most_rank, most_count);
  if (axis < 0) return visit();
  // Cutting at a power of two keeps both parts aligned.
  cut(axis, static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(extents[axis] - 1)),
      [&] { for_each_part(visit, most_rank, most_count); });
}

void Nest::for_each_aligned_part(int operand, int lanes, const Visit& visit, int most_rank) {
  // A shorter row gains less from its packets than another launch costs.
  constexpr std::int64_t least_to_trim = 1 << 16;
  const auto visit_parts = [&] { for_each_part(visit, most_rank); };
  const int aligned = pitch(operand, rank - 1, lanes);
  if (row_stride(operand) != 1 || row_length() < least_to_trim || row_length() % aligned == 0) {
    return visit_parts();
  }
  cut(rank - 1, row_length() - row_length() % aligned, visit_parts);
}

int Nest::pitch(int operand, int axis_count, int most) const {
  std::int64_t bits = most | offsets[operand];
  for (int axis = 0; axis < axis_count; ++axis) {
    if (extents[axis] > 1) bits |= strides[operand][axis];
  }
  return static_cast<int>(bits & -bits);
}

int Nest::alignment(int operand, int most) const { return pitch(operand, rank, most); }

int Nest::lanes(int operand, int most) const {
  if (row_stride(operand) != 1) return 1;
  return static_cast<int>(std::gcd(pitch(operand, rank - 1, most), row_length()));
}

Axes Nest::axes(int lanes) const {
  Axes result{static_cast<std::uint32_t>(count() / lanes), 0, {}};
  std::ranges::fill(result.divisors, divisor_of(1));
  for (int axis = rank; axis-- > 0;) {
    if (!is_walked(axis)) continue;
    result.divisors[result.rank++] = divisor_of(extents[axis] / (axis == rank - 1 ? lanes : 1));
  }
  return result;
}

void Nest::write_strides(int operand, std::span<std::int32_t> out) const {
  auto next = out.begin();
  for (int axis = rank; axis-- > 0;) {
    if (!is_walked(axis)) continue;
    *next++ = extents[axis] > 1 ? static_cast<std::int32_t>(strides[operand][axis]) : 0;
  }
}

Walked Nest::walked(int operand) const {
  Walked result{offsets[operand], {}};
  write_strides(operand, result.strides);
  return result;
}

}  // namespace tenon::gpu
