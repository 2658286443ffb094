// Each team reduces one split of the elements of TENON_TEAM_VALUES neighbouring results. If that is
// one, a packet's lanes lie along the reduced axes; otherwise each lane has a result of its own.
// The generic kernel has one result a team, and reads a packet of up to TENON_LANES lane by lane.
// With TENON_SHIFTED, packets are not aligned, and the last of a row may have fewer lanes.
//
// A mean also adds its terms times `downscale`, for the case that their plain sum overflows.

#include "team.h"

#define downscale float_of_bits(0x1F800000U)  // 2^-64

/// Where an item's lanes lie, counting the elements of `axes` in order.
struct Lanes {
  uint32_t first;
  int32_t count;  ///< It may be more than the item has.
};

/// `length` is that of the first axis.
TENON_FUNCTION struct Lanes lanes_of(TENON_IN_ARGUMENTS const struct Axes* axes, int32_t rank,
                                     uint32_t length, int32_t lanes, uint32_t item) {
  const uint32_t row = rank > 1 ? quotient(item, axes->divisors[0]) : 0;
  const uint32_t column = (item - row * axes->divisors[0].extent) * lanes;
  const struct Lanes ragged = {row * length + column, (int32_t)(length - column)};
  const struct Lanes whole = {item * lanes, lanes};
  return TENON_FIXED(SHIFTED, 1) && lanes > 1 ? ragged : whole;
}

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
  if (reduction == TENON_PROD) {
    partial->values[i] = TENON_IS_REAL ? held * value : value_of(code_of(held) * code_of(value));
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
  for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i) {
    take(reduction, &a, i, b.values[i], position_in(&b, i));
#if TENON_TEAM_SCALED
    a.scaled[i] += b.scaled[i];
#endif
  }
  return a;
}

TENON_FUNCTION struct Partial neutral(int32_t reduction) {
  struct Partial partial;
  TENON_UNROLL
  for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i) {
    partial.values[i] = adds(reduction)           ? 0
                        : reduction == TENON_PROD ? 1
                                                  : extreme(finds_least(reduction));
#if TENON_TEAM_POSITIONS
    partial.positions[i] = ~0U;
#endif
#if TENON_TEAM_SCALED
    partial.scaled[i] = 0;
#endif
  }
  return partial;
}

#if TENON_TEAM_SCALED
TENON_FUNCTION Value mean_of(Value sum, Value scaled, Value count) {
  if (fabs(sum) < extreme(true)) return sum / count;
  const Value mean = scaled / count / downscale;
  // Rounding may take the mean of the largest values past them.
  const bool overflows = fabs(mean) == extreme(true) && fabs(scaled) < extreme(true);
  return overflows ? value_of(code_of(mean) - 1) : mean;
}
#endif

// Until the last pass, `output` takes values of the type. `extras_out` takes their positions, or
// the bits of a mean's scaled sums.
TENON_KERNEL void tenon_reduce(TENON_GLOBAL const uint8_t* TENON_RESTRICT input,
                               TENON_GLOBAL const int64_t* TENON_RESTRICT extras_in,
                               TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                               TENON_GLOBAL int64_t* TENON_RESTRICT extras_out,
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

  const int32_t dtype = TENON_FIXED(INPUT, job->input_dtype);
  const int32_t reduced_rank = TENON_FIXED(REDUCED_RANK, job->reduced.rank);
  const struct Tail tail = TENON_FIXED(SHIFTED, 0)
                               ? load_tail(input, job->input_limit, bits_of(dtype), lanes)
                               : no_tail();

  struct Partial own = neutral(reduction);
  const uint32_t end =
      has_item ? (uint32_t)min_i64((split + 1) * job->split_items, job->reduced.items) : 0;
  const uint32_t members = members_of(job->teams);
  for (uint32_t first = split * job->split_items + member_of(job->teams); first < end;
       first += loads_per_step * members) {
    // With no branch, all the loads are issued together. Those past the end repeat the first.
    Value values[loads_per_step][TENON_LANES];
    int32_t aheads[loads_per_step];
    struct Lanes taken[loads_per_step];
    TENON_UNROLL
    for (uint32_t i = 0; i < loads_per_step; ++i) {
      const uint32_t at = first + i * members < end ? first + i * members : first;
      aheads[i] = distance_to(job->reduced.divisors, reduced_rank, reduced_lanes,
                              job->reduced_input.strides, at);
      taken[i] = lanes_of(&job->reduced, reduced_rank, job->reduced_length, reduced_lanes, at);
      if (TENON_FIXED(SHIFTED, 1)) {
        load_shifted_values(input, dtype, &tail, start + aheads[i], lanes,
                            TENON_TEAM_VALUES > 1 ? lanes : taken[i].count, values[i]);
      } else {
        load_values(input, dtype, start + aheads[i], lanes, values[i]);
      }
    }
    TENON_UNROLL
    for (uint32_t i = 0; i < loads_per_step; ++i) {
      const bool is_repeated = first + i * members >= end;
      TENON_UNROLL_FIXED
      for (int32_t lane = 0; lane < lanes; ++lane) {
        const int32_t place = lane / TENON_TEAM_VALUES;
        if (!adds(reduction) && place >= taken[i].count) continue;
        if (reduction == TENON_PROD && is_repeated) continue;
        const Value value = adds(reduction) && is_repeated ? 0 : values[i][lane];
        take(reduction, &own, lane % TENON_TEAM_VALUES, value, taken[i].first + place);
#if TENON_TEAM_SCALED
        if (reduction != TENON_MEAN) continue;
        Value scaled = value * downscale;
        if (!TENON_FIXED(IS_FIRST, job->is_first) && !is_repeated && place < taken[i].count &&
            start + aheads[i] + lane < job->input_limit) {
          scaled = value_of(extras_in[start + aheads[i] + lane]);
        }
        own.scaled[lane % TENON_TEAM_VALUES] += scaled;
#endif
      }
    }
  }
  own = reduce_team(reduction, cells, job->teams, own);
  if (!has_item || member_of(job->teams) != 0) return;

  const int64_t first_result =
      position_of(&job->kept, kept_rank, TENON_TEAM_VALUES, &job->output, item);
  const struct Lanes results =
      lanes_of(&job->kept, kept_rank, job->kept_length, TENON_TEAM_VALUES, item);
  TENON_UNROLL
  for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i) {
    if (i >= results.count) continue;
    Value value = own.values[i];
    int64_t extra = job->first_position + position_in(&own, i);
    if (finds_position(reduction) && !job->is_first) {
      extra = extras_in[start + i + (int32_t)position_in(&own, i) * job->reduced_input.strides[0]];
    }
#if TENON_TEAM_SCALED
    if (reduction == TENON_MEAN) {
      extra = (int64_t)code_of(own.scaled[i]);
      if (job->is_last) value = mean_of(value, own.scaled[i], value_of(job->count));
    }
#endif
    const int64_t result = first_result + i * job->output.strides[0];
    if (!job->is_last) {
      const int64_t at = job->first_partial + split * job->partial_split_stride +
                         (results.first + i) * job->partial_item_stride;
      ((TENON_GLOBAL Value*)output)[at] = value;
      if (finds_position(reduction) || reduction == TENON_MEAN) extras_out[at] = extra;
    } else if (finds_position(reduction)) {
      ((TENON_GLOBAL int64_t*)output)[result] = extra;
    } else {
      store_values(output, TENON_FIXED(OUTPUT, job->output_dtype), result, 1, &value);
    }
  }
}
