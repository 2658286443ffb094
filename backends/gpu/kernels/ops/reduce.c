// Each team reduces its share of the elements of TENON_FOLDED neighbouring results. If that is one,
// a packet's lanes lie along the reduced axes; otherwise each lane has a result of its own.

enum { reduced_lanes = TENON_LANES / TENON_FOLDED };

/// Whether `a` is the greater, or the less, or the only NaN.
TENON_FUNCTION bool beats(int32_t reduction, Value a, Value b) {
  const bool seeks_greatest = reduction == reduction_max || reduction == reduction_argmax;
  return b == b && !(seeks_greatest ? a <= b : a >= b);
}

TENON_FUNCTION void take(int32_t reduction, struct Partial* partial, int32_t i, Value value,
                         uint32_t position) {
  const Value held = partial->values[i];
  if (reduction <= reduction_mean) {
    partial->values[i] = plus(held, value);
    return;
  }
  bool is_taken = beats(reduction, value, held);
#if TENON_FOLDS_POSITIONS
  is_taken |= position < partial->positions[i] && !beats(reduction, held, value);
  if (is_taken) partial->positions[i] = position;
#endif
  if (is_taken) partial->values[i] = value;
}

TENON_FUNCTION uint32_t position_in(const struct Partial* partial, int32_t i) {
#if TENON_FOLDS_POSITIONS
  return partial->positions[i];
#else
  return 0;
#endif
}

TENON_FUNCTION struct Partial combine(int32_t reduction, struct Partial a, struct Partial b) {
  TENON_UNROLLED
  for (int32_t i = 0; i < TENON_FOLDED; ++i)
    take(reduction, &a, i, b.values[i], position_in(&b, i));
  return a;
}

TENON_FUNCTION struct Partial neutral(int32_t reduction) {
  const bool seeks_least = reduction == reduction_min || reduction == reduction_argmin;
  struct Partial partial;
  TENON_UNROLLED
  for (int32_t i = 0; i < TENON_FOLDED; ++i) {
    partial.values[i] = reduction <= reduction_mean ? 0 : extreme(seeks_least);
#if TENON_FOLDS_POSITIONS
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
                               TENON_ARGUMENTS struct ReduceArguments job) {
  TENON_SHARED struct Partial cells[TENON_GROUP_SIZE];
  const int32_t reduction = TENON_FIXED(REDUCTION, job.reduction);
  const int32_t kept_rank = TENON_FIXED(KEPT_RANK, job.kept.rank);
  const uint32_t item = (uint32_t)team_of(job.teams, group_along(&job.grid, 0));
  const uint32_t share = (uint32_t)group_along(&job.grid, 1);
  const bool has_item = item < job.kept.items;
  const int64_t start =
      position_of(&job.kept, kept_rank, TENON_FOLDED, &job.input, has_item ? item : 0) +
      job.along.offset;

  struct Partial own = neutral(reduction);
  const uint32_t end = has_item ? (uint32_t)lesser((share + 1) * job.share, job.reduced.items) : 0;
  const uint32_t members = members_of(job.teams);
  for (uint32_t first = share * job.share + member_of(job.teams); first < end;
       first += reduced_at_once * members) {
    // With no branch, all the loads are issued together. Those past the end repeat the first.
    Value values[reduced_at_once][TENON_LANES];
    TENON_UNROLLED
    for (uint32_t i = 0; i < reduced_at_once; ++i) {
      const uint32_t at = first + i * members < end ? first + i * members : first;
      const int32_t ahead = distance_to(&job.reduced, TENON_FIXED(REDUCED_RANK, job.reduced.rank),
                                        reduced_lanes, job.along.strides, at);
      load_values(input, TENON_FIXED(INPUT, job.input_dtype), start + ahead, TENON_LANES,
                  values[i]);
    }
    TENON_UNROLLED
    for (uint32_t i = 0; i < reduced_at_once; ++i) {
      const uint32_t at = first + i * members;
      const bool is_void = reduction <= reduction_mean && at >= end;
      TENON_UNROLLED
      for (int32_t lane = 0; lane < TENON_LANES; ++lane) {
        take(reduction, &own, lane % TENON_FOLDED, is_void ? 0 : values[i][lane],
             at * reduced_lanes + lane / TENON_FOLDED);
      }
    }
  }
  own = fold(reduction, cells, job.teams, own);
  if (!has_item || member_of(job.teams) != 0) return;

  const int64_t first_result = position_of(&job.kept, kept_rank, TENON_FOLDED, &job.output, item);
  TENON_UNROLLED
  for (int32_t i = 0; i < TENON_FOLDED; ++i) {
    Value value = own.values[i];
    int64_t position = job.first_position + position_in(&own, i);
    if (reduction >= reduction_argmin && !job.is_first) {
      position = positions_in[start + i + (int32_t)position_in(&own, i) * job.along.strides[0]];
    }
    const int64_t result = first_result + i * job.output.strides[0];
    if (!job.is_last) {
      const int64_t at = job.first_partial + share * job.partial_share_stride +
                         (item * TENON_FOLDED + i) * job.partial_item_stride;
      ((TENON_GLOBAL Value*)output)[at] = value;
      if (reduction >= reduction_argmin) positions_out[at] = position;
    } else if (reduction >= reduction_argmin) {
      ((TENON_GLOBAL int64_t*)output)[result] = position;
    } else {
      if (reduction == reduction_mean) value /= value_of(job.count);
      store_values(output, TENON_FIXED(OUTPUT, job.output_dtype), result, 1, &value);
    }
  }
}
