// Each team reduces one split of the elements of TENON_TEAM_VALUES neighbouring results. If that is
// one, a packet's lanes lie along the reduced axes; otherwise each lane has a result of its own.
// The generic kernel has one result a team, and reads a packet of up to TENON_LANES lane by lane.

#include "team.h"

TENON_FUNCTION bool adds(int32_t reduction) {
  return reduction == TENON_SUM || reduction == TENON_MEAN;
}

TENON_FUNCTION bool finds_position(int32_t reduction) {
  return reduction == TENON_ARGMIN || reduction == TENON_ARGMAX;
}

TENON_FUNCTION bool finds_least(int32_t reduction) {
  return reduction == TENON_MIN || reduction == TENON_ARGMIN;
}

/// Whether `a` is the greater, or the less, or the only NaN.
TENON_FUNCTION bool beats(int32_t reduction, Value a, Value b) {
  return b == b && !(finds_least(reduction) ? a >= b : a <= b);
}

TENON_FUNCTION void take(int32_t reduction, struct Partial* partial, int32_t i, Value value,
                         uint32_t position) {
  const Value held = partial->values[i];
  if (adds(reduction)) {
    partial->values[i] = plus(held, value);
    return;
  }
  bool is_taken = beats(reduction, value, held);
#if TENON_TEAM_POSITIONS
  is_taken |= finds_position(reduction) && position < partial->positions[i] &&
              !beats(reduction, held, value);
  if (is_taken) partial->positions[i] = position;
#endif
  if (is_taken) partial->values[i] = value;
}

TENON_FUNCTION uint32_t position_in(const struct Partial* partial, int32_t i) {
#if TENON_TEAM_POSITIONS
  return partial->positions[i];
#else
  return 0;
#endif
}

TENON_FUNCTION struct Partial combine(int32_t reduction, struct Partial a, struct Partial b) {
  TENON_UNROLL
  for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i)
    take(reduction, &a, i, b.values[i], position_in(&b, i));
  return a;
}

TENON_FUNCTION struct Partial neutral(int32_t reduction) {
  struct Partial partial;
  TENON_UNROLL
  for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i) {
    partial.values[i] = adds(reduction) ? 0 : extreme(finds_least(reduction));
#if TENON_TEAM_POSITIONS
    partial.positions[i] = ~0U;
#endif
  }
  return partial;
}

// Until the last pass, `output` takes values of the type, and `positions_out` their positions.
TENON_KERNEL void tenon_reduce(TENON_GLOBAL const uint8_t* TENON_RESTRICT input,
                               TENON_GLOBAL const int64_t* TENON_RESTRICT positions_in,
                               TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                               TENON_GLOBAL int64_t* TENON_RESTRICT positions_out,
                               TENON_ARGUMENTS(ReduceArguments) job) {
  TENON_SHARED struct Partial cells[TENON_GROUP_SIZE];
  const int32_t reduction = TENON_FIXED(REDUCTION, job->reduction);
  const int32_t kept_rank = TENON_FIXED(KEPT_RANK, job->kept.rank);
  const int32_t lanes = TENON_FIXED(LANES, job->lanes);
  const int32_t reduced_lanes = lanes / TENON_TEAM_VALUES;
  const uint32_t item = (uint32_t)team_of(job->teams, group_along(&job->grid, 0));
  const uint32_t split = (uint32_t)group_along(&job->grid, 1);
  const bool has_item = item < job->kept.items;
  const int64_t start =
      position_of(&job->kept, kept_rank, TENON_TEAM_VALUES, &job->input, has_item ? item : 0) +
      job->reduced_input.offset;

  struct Partial own = neutral(reduction);
  const uint32_t end =
      has_item ? (uint32_t)min_i64((split + 1) * job->split_items, job->reduced.items) : 0;
  const uint32_t members = members_of(job->teams);
  for (uint32_t first = split * job->split_items + member_of(job->teams); first < end;
       first += loads_per_step * members) {
    // With no branch, all the loads are issued together. Those past the end repeat the first.
    Value values[loads_per_step][TENON_LANES];
    TENON_UNROLL
    for (uint32_t i = 0; i < loads_per_step; ++i) {
      const uint32_t at = first + i * members < end ? first + i * members : first;
      const int32_t ahead =
          distance_to(job->reduced.divisors, TENON_FIXED(REDUCED_RANK, job->reduced.rank),
                      reduced_lanes, job->reduced_input.strides, at);
      load_values(input, TENON_FIXED(INPUT, job->input_dtype), start + ahead, lanes, values[i]);
    }
    TENON_UNROLL
    for (uint32_t i = 0; i < loads_per_step; ++i) {
      const uint32_t at = first + i * members;
      const bool is_padding = adds(reduction) && at >= end;
      TENON_UNROLL_FIXED
      for (int32_t lane = 0; lane < lanes; ++lane) {
        take(reduction, &own, lane % TENON_TEAM_VALUES, is_padding ? 0 : values[i][lane],
             at * reduced_lanes + lane / TENON_TEAM_VALUES);
      }
    }
  }
  own = reduce_team(reduction, cells, job->teams, own);
  if (!has_item || member_of(job->teams) != 0) return;

  const int64_t first_result =
      position_of(&job->kept, kept_rank, TENON_TEAM_VALUES, &job->output, item);
  TENON_UNROLL
  for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i) {
    Value value = own.values[i];
    int64_t position = job->first_position + position_in(&own, i);
    if (finds_position(reduction) && !job->is_first) {
      position =
          positions_in[start + i + (int32_t)position_in(&own, i) * job->reduced_input.strides[0]];
    }
    const int64_t result = first_result + i * job->output.strides[0];
    if (!job->is_last) {
      const int64_t at = job->first_partial + split * job->partial_split_stride +
                         (item * TENON_TEAM_VALUES + i) * job->partial_item_stride;
      ((TENON_GLOBAL Value*)output)[at] = value;
      if (finds_position(reduction)) positions_out[at] = position;
    } else if (finds_position(reduction)) {
      ((TENON_GLOBAL int64_t*)output)[result] = position;
    } else {
      if (reduction == TENON_MEAN) value /= value_of(job->count);
      store_values(output, TENON_FIXED(OUTPUT, job->output_dtype), result, 1, &value);
    }
  }
}
