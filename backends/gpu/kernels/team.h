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
#if TENON_TEAM_SCALED
  Value scaled[TENON_TEAM_VALUES];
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
#if TENON_TEAM_SCALED
    own.scaled[i] = exchange_in_warp(own.scaled[i], mask);
#endif
  }
  return own;
}
#endif

/// Up to eight are combined at a time, which is all the warps of a group.
TENON_FUNCTION uint32_t ways_from(struct Teams teams, uint32_t bit) {
  return teams.high_bit - bit < 3 ? 1U << (teams.high_bit - bit) : 8;
}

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
  do {
    const uint32_t ways = ways_from(teams, bit);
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

/// As `scan_team`, in the same order.
TENON_FUNCTION struct Partial reduce_team(int32_t how, TENON_IN_SHARED struct Partial* cells,
                                          struct Teams teams, struct Partial own) {
#ifdef TENON_WARP_BITS
  struct Partial unused = own;
  return scan_team(how, cells, teams, own, &unused);
#else
  // Each round goes through shared memory, so only one thread of each eight does its work.
  const uint32_t thread = thread_index();
  const uint32_t member = member_of(teams) << teams.low_bit;
  cells[thread] = own;
  wait_for_group();
  uint32_t bit = teams.low_bit;
  do {
    const uint32_t ways = ways_from(teams, bit);
    if ((member & ((ways << bit) - 1)) == 0) {
      struct Partial total = cells[thread];
      for (uint32_t way = 1; way < ways; ++way) {
        total = combine(how, total, cells[thread + (way << bit)]);
      }
      cells[thread] = total;
    }
    wait_for_group();
    bit += 3;
  } while (bit < teams.high_bit);
  own = cells[thread - member];
  wait_for_group();
  return own;
#endif
}
