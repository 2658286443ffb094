// From the numbers of a thread and its group to its elements.

// What a specialised build knows as TENON_`NAME`, and a generic one reads from its arguments.
#ifdef TENON_GENERIC
#define TENON_FIXED(NAME, argument) ((int32_t)(argument))
#define TENON_LANES 1
#else
#define TENON_FIXED(NAME, argument) TENON_##NAME
#endif

#define TENON_UNROLLED _Pragma("unroll")

TENON_FUNCTION int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

/// How far an item of `lanes` elements lies from the first.
TENON_FUNCTION int32_t distance_to(const struct Axes* axes, int32_t rank, int32_t lanes,
                                   const int32_t* strides, uint32_t item) {
  int32_t total = 0;
  TENON_EACH_LANE
  for (int32_t i = 0; i < rank; ++i) {
    const uint32_t outer = i + 1 < rank ? quotient(item, axes->divisors[i]) : 0;
    const int32_t steps = (int32_t)(item - outer * axes->divisors[i].extent);
    total += steps * (i == 0 ? lanes : 1) * strides[i];
    item = outer;
  }
  return total;
}

TENON_FUNCTION int64_t position_of(const struct Axes* axes, int32_t rank, int32_t lanes,
                                   const struct Walked* operand, uint32_t item) {
  return operand->offset + distance_to(axes, rank, lanes, operand->strides, item);
}

/// Where this group is along one axis of the whole grid.
TENON_FUNCTION int64_t group_along(const struct Grid* grid, int32_t axis) {
  uint32_t rest = group_index();
  TENON_UNROLLED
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
