// Combines one `Partial` from each thread of a team. The kernel says how, by defining `combine`.
#pragma once

#include "values.h"

#ifndef TENON_TEAM_VALUES
#define TENON_TEAM_VALUES 1
#endif

struct Partial {
  Value values[TENON_TEAM_VALUES];
#if TENON_TEAM_POSITIONS
  uint32_t positions[TENON_TEAM_VALUES];
#endif
};

/// The order of `a` and `b` must not matter.
TENON_FUNCTION struct Partial combine(int32_t how, struct Partial a, struct Partial b);

#ifdef TENON_WARP_BITS
TENON_FUNCTION struct Partial exchange_partial(struct Partial own, uint32_t mask) {
  TENON_UNROLL
  for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i) {
    own.values[i] = exchange_in_warp(own.values[i], mask);
#if TENON_TEAM_POSITIONS
    own.positions[i] = exchange_in_warp(own.positions[i], mask);
#endif
  }
  return own;
}
#endif

/// Gives each member the whole team's result, and combines that of the earlier members into
/// `before`. All the group's threads must call it, and `cells` has a place for each.
TENON_FUNCTION struct Partial scan_team(int32_t how, TENON_IN_SHARED struct Partial* cells,
                                        struct Teams teams, struct Partial own,
                                        struct Partial* before) {
  const uint32_t thread = thread_index();
  uint32_t bit = teams.low_bit;
#ifdef TENON_WARP_BITS
  for (; bit < teams.high_bit && bit < TENON_WARP_BITS; ++bit) {
    const struct Partial other = exchange_partial(own, 1U << bit);
    if ((thread >> bit & 1) != 0) *before = combine(how, other, *before);
    own = combine(how, own, other);
  }
  if (bit == teams.high_bit) return own;
#endif
  // Up to eight at a time, which is all the warps of a group.
  do {
    const uint32_t ways = teams.high_bit - bit < 3 ? 1U << (teams.high_bit - bit) : 8;
    const uint32_t digit = thread >> bit & (ways - 1);
    const uint32_t first = thread - (digit << bit);
    cells[thread] = own;
    wait_for_group();
    own = cells[first];
    for (uint32_t way = 1; way < ways; ++way) {
      if (way == digit) *before = combine(how, own, *before);
      own = combine(how, own, cells[first + (way << bit)]);
    }
    wait_for_group();
    bit += 3;
  } while (bit < teams.high_bit);
  return own;
}

TENON_FUNCTION struct Partial reduce_team(int32_t how, TENON_IN_SHARED struct Partial* cells,
                                          struct Teams teams, struct Partial own) {
  struct Partial unused = own;
  return scan_team(how, cells, teams, own, &unused);
}
