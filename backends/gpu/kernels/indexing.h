// From the numbers of a thread and its group to its elements.
#pragma once

#include "arguments.h"
#include "dtypes.h"

TENON_FUNCTION int64_t min_i64(int64_t a, int64_t b) { return a < b ? a : b; }

/// This thread's number, in a job that may take several launches.
TENON_FUNCTION uint32_t item_index(int64_t first_group) {
  return ((uint32_t)first_group + group_index()) * TENON_GROUP_SIZE + thread_index();
}

/// How far an item of `lanes` elements lies from the first.
TENON_FUNCTION int32_t distance_to(TENON_IN_ARGUMENTS const struct Divisor* divisors, int32_t rank,
                                   int32_t lanes, TENON_IN_ARGUMENTS const int32_t* strides,
                                   uint32_t item) {
  int32_t total = 0;
  TENON_UNROLL_FIXED
  for (int32_t i = 0; i < rank; ++i) {
    const uint32_t outer = i + 1 < rank ? quotient(item, divisors[i]) : 0;
    const int32_t steps = (int32_t)(item - outer * divisors[i].extent);
    total += steps * (i == 0 ? lanes : 1) * strides[i];
    item = outer;
  }
  return total;
}

TENON_FUNCTION int64_t position_of(TENON_IN_ARGUMENTS const struct Axes* axes, int32_t rank,
                                   int32_t lanes,
                                   TENON_IN_ARGUMENTS const struct StridedOperand* operand,
                                   uint32_t item) {
  return operand->offset + distance_to(axes->divisors, rank, lanes, operand->strides, item);
}

TENON_FUNCTION int64_t load_index(TENON_GLOBAL const uint8_t* indices, int64_t bits, int64_t at) {
  return bits == 32 ? ((TENON_GLOBAL const int32_t*)indices)[at]
                    : ((TENON_GLOBAL const int64_t*)indices)[at];
}

/// Notes an index that is out of range.
TENON_FUNCTION bool is_bad_index(int64_t index, int64_t extent,
                                 TENON_GLOBAL volatile struct BadIndex* bad) {
  if ((uint64_t)index < (uint64_t)extent) return false;
  bad->index = index;
  bad->extent = extent;
  return true;
}

/// Where this group is along one axis of the whole grid.
TENON_FUNCTION int64_t group_along(TENON_IN_ARGUMENTS const struct Grid* grid, int32_t axis) {
  uint32_t rest = group_index();
  TENON_UNROLL
  for (int32_t i = 0; i < axis; ++i) rest = quotient(rest, grid->divisors[i]);
  const struct Divisor divisor = grid->divisors[axis];
  return grid->first[axis] + (rest - quotient(rest, divisor) * divisor.extent);
}

TENON_FUNCTION uint32_t members_of(struct Teams teams) {
  return 1U << (teams.high_bit - teams.low_bit);
}

/// This thread's number within its team.
TENON_FUNCTION uint32_t member_of(struct Teams teams) {
  return (thread_index() >> teams.low_bit) & (members_of(teams) - 1);
}

/// The number of this thread's team, counting those of the `earlier_groups`.
TENON_FUNCTION int64_t team_of(struct Teams teams, int64_t earlier_groups) {
  const uint32_t high = thread_index() >> teams.high_bit << teams.low_bit;
  const uint32_t low = thread_index() & ((1U << teams.low_bit) - 1);
  return earlier_groups * (TENON_GROUP_SIZE >> (teams.high_bit - teams.low_bit)) + (high | low);
}
