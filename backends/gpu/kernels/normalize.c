// Softmax and the norms. Each team takes three passes over one row: for its range, for its sums,
// and to write it. A thread takes `packets` packets at each step. If one step covers the row it
// stays in registers, and otherwise each pass reads it again. Long rows that are too few for the
// device are split into segments, and take a launch for each pass.
//
// With TENON_PEELED, rows are not aligned. Packets then cover the part that is aligned in the
// output, and a thread takes one element of the ends too. The weight and the bias are shifted, and
// with TENON_SHIFTED so is the input.
//
// A norm first multiplies its row by a power of two that brings it near 1, so that no square
// overflows or vanishes. A layer norm also subtracts a pivot near the mean, which is exact where
// the spread is small. The mean of what is left then corrects the pivot.

#ifdef TENON_GENERIC
enum { capacity = 32, max_lanes = 8 };
#else
enum { capacity = TENON_PACKETS * TENON_LANES, max_lanes = TENON_LANES };
#endif

#if defined(TENON_GENERIC) || TENON_NORMALIZATION == TENON_LAYER_NORM || \
    TENON_NORMALIZATION == TENON_LOG_SOFTMAX
#define TENON_TEAM_VALUES 3
#endif

#include "team.h"

/// The values of the first pass. Only a layer norm has the sums, which are those of `x - x[0]` and,
/// in case that overflows, of `x / (2 * length)`.
enum { greatest, shifted_sum, scaled_sum };

/// Those of the second: of exponentials or squares, and for a layer norm of the values themselves.
/// `log_softmax` counts its greatest values there, so that their 1 does not absorb small terms.
enum { spread_sum, plain_sum };

/// `a` is never NaN, and a NaN in `b` is left for the next pass to meet.
TENON_FUNCTION Value greater(Value a, Value b) { return b > a ? b : a; }

/// The first value takes the greater if `how` is true. All else is added.
TENON_FUNCTION struct Partial combine(int32_t how, struct Partial a, struct Partial b) {
  TENON_UNROLL
  for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i) {
    a.values[i] =
        how && i == greatest ? greater(a.values[i], b.values[i]) : a.values[i] + b.values[i];
  }
  return a;
}

/// Kahan's summation, for the many steps that a long row gives each thread.
TENON_FUNCTION void add_compensated(int32_t how, struct Partial term, struct Partial* sum,
                                    struct Partial* error) {
  TENON_UNROLL
  for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i) {
    const Value corrected = term.values[i] - error->values[i];
    const Value result = sum->values[i] + corrected;
    if (how && i == greatest) {
      sum->values[i] = greater(sum->values[i], term.values[i]);
    } else {
      error->values[i] = fabs(result) < extreme(true) ? (result - sum->values[i]) - corrected : 0;
      sum->values[i] = result;
    }
  }
}

/// A thread's part of a row, and what has been learnt of the row.
struct Row {
  int32_t normalization;
  int32_t dtype;
  int32_t lanes;
  int32_t packets;
  int32_t packet_stride;  ///< From one of this thread's packets to the next.
  int64_t input;          ///< The row's position.
  int64_t output;
  int64_t first;  ///< The thread's first column.
  int64_t end;
  bool shifts_input;
  bool shifts_weights;
  Value prescale;
  Value pivot;  ///< After prescaling.
};

/// A peeled row's packets end early enough for shifted loads to stay inside it.
TENON_FUNCTION void load_columns(bool is_shifted, bool is_inside,
                                 TENON_GLOBAL const uint8_t* memory, int32_t dtype,
                                 int64_t position, int32_t lanes, Value* values) {
  const struct Tail tail = no_tail();
  if (is_shifted) {
    load_shifted_values(memory, dtype, &tail, position, lanes, is_inside ? lanes : 0, values);
  } else {
    load_values_if(is_inside, memory, dtype, position, lanes, values);
  }
}

TENON_FUNCTION void load_step(TENON_GLOBAL const uint8_t* input, const struct Row* row,
                              int64_t first, Value* values) {
  TENON_UNROLL_FIXED
  for (int32_t i = 0; i < row->packets; ++i) {
    const int64_t at = first + i * row->packet_stride;
    load_columns(row->shifts_input, at < row->end, input, row->dtype, row->input + at, row->lanes,
                 values + i * row->lanes);
  }
}

/// Turns each value into what the last pass scales.
TENON_FUNCTION void centre_step(const struct Row* row, Value* values) {
  TENON_UNROLL_FIXED
  for (int32_t i = 0; i < row->packets * row->lanes; ++i) {
    values[i] = row->normalization == TENON_SOFTMAX ? exp(values[i] - row->pivot)
                                                    : values[i] * row->prescale - row->pivot;
  }
}

/// One step's part of the first pass or the second.
TENON_FUNCTION struct Partial measure_step(bool is_first_pass, const struct Row* row, int64_t first,
                                           const Value* values, Value sum_scale) {
  const bool is_log = row->normalization == TENON_LOG_SOFTMAX;
  const bool is_softmax = row->normalization == TENON_SOFTMAX || is_log;
  const struct Partial neutral = {{is_first_pass ? extreme(false) : 0}};
  struct Partial step = neutral;
  TENON_UNROLL_FIXED
  for (int32_t i = 0; i < row->packets; ++i) {
    struct Partial packet = neutral;
    TENON_UNROLL_FIXED
    for (int32_t lane = 0; lane < row->lanes; ++lane) {
      const Value x = values[i * row->lanes + lane];
      struct Partial term = {{is_softmax ? x : is_first_pass ? fabs(x) : x * x}};
      if (is_log && !is_first_pass) term.values[spread_sum] = x == 0 ? 0 : exp(x);
#if TENON_TEAM_VALUES > 1
      term.values[shifted_sum] = is_first_pass ? x - row->pivot : x;
      term.values[scaled_sum] = is_first_pass ? x * sum_scale : 0;
      if (is_log) term.values[plain_sum] = x == 0 ? 1 : 0;
#endif
      packet = combine(is_first_pass, packet, term);
    }
    if (first + i * row->packet_stride < row->end) step = combine(is_first_pass, step, packet);
  }
  return step;
}

/// A normal power of two whose product with a normal `magnitude` is from 1 to 4.
TENON_FUNCTION Value reciprocal_power_of_two(Value magnitude) {
  const struct NumberFormat format = dtypes[TENON_TYPE].format;
  const int32_t exponent = (int32_t)(code_of(magnitude) >> format.mantissa_bits);
  const int32_t opposite = 2 * format.bias - exponent;
  return value_of((uint64_t)(opposite > 1 ? opposite : 1) << format.mantissa_bits);
}

TENON_FUNCTION void store_step(TENON_GLOBAL const uint8_t* weight, TENON_GLOBAL const uint8_t* bias,
                               TENON_GLOBAL uint8_t* output,
                               TENON_IN_ARGUMENTS const struct NormalizeArguments* job,
                               const struct Row* row, int64_t first, Value mean, Value scale,
                               const Value* values) {
  const int32_t weight_dtype = TENON_FIXED(WEIGHT, job->weight_dtype);
  const int32_t bias_dtype = TENON_FIXED(BIAS, job->bias_dtype);
  TENON_UNROLL_FIXED
  for (int32_t i = 0; i < row->packets; ++i) {
    const int64_t column = first + i * row->packet_stride;
    if (column >= row->end) continue;
    Value weights[max_lanes];
    Value biases[max_lanes];
    Value results[max_lanes];
    if (weight_dtype >= 0) {
      load_columns(row->shifts_weights, true, weight, weight_dtype, job->weight_offset + column,
                   row->lanes, weights);
    }
    if (bias_dtype >= 0) {
      load_columns(row->shifts_weights, true, bias, bias_dtype, job->bias_offset + column,
                   row->lanes, biases);
    }
    TENON_UNROLL_FIXED
    for (int32_t lane = 0; lane < row->lanes; ++lane) {
      results[lane] = (values[i * row->lanes + lane] - mean) * scale;
      if (weight_dtype >= 0) results[lane] *= weights[lane];
      if (bias_dtype >= 0) results[lane] += biases[lane];
    }
    store_values(output, row->dtype, row->output + column, row->lanes, results);
  }
}

/// Where a pass leaves the partial result of a row's segment.
TENON_FUNCTION int64_t partial_of(TENON_IN_ARGUMENTS const struct NormalizeArguments* job,
                                  int32_t pass, int64_t index, int64_t segment) {
  return ((pass * job->rows.count + index) * job->segments + segment) * values_per_partial;
}

/// Combines a pass over the team. Where a row is split, that is either this launch's segment, whose
/// result it stores, or the segments of an earlier launch.
TENON_FUNCTION struct Partial finish_pass(TENON_GLOBAL Value* partials,
                                          TENON_IN_SHARED struct Partial* cells,
                                          TENON_IN_ARGUMENTS const struct NormalizeArguments* job,
                                          int32_t pass, int64_t index, struct Partial own) {
  const bool is_split = TENON_FIXED(IS_SPLIT, job->segments > 1) && index < job->rows.count;
  const int32_t member = (int32_t)member_of(job->teams);
  if (is_split && pass < job->pass && member < job->segments) {
    const int64_t at = partial_of(job, pass, index, member);
    TENON_UNROLL
    for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i) own.values[i] = partials[at + i];
  }
  own = reduce_team(pass == range_pass, cells, job->teams, own);
  if (is_split && pass == job->pass && member == 0) {
    const int64_t at = partial_of(job, pass, index, group_along(&job->grid, 0));
    TENON_UNROLL
    for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i) partials[at + i] = own.values[i];
  }
  return own;
}

TENON_FUNCTION bool takes_pass(TENON_IN_ARGUMENTS const struct NormalizeArguments* job,
                               int32_t pass) {
  return !TENON_FIXED(IS_SPLIT, job->segments > 1) || pass == job->pass;
}

/// This thread's packets of its row's segment, and its element of the ends, as a packet of one.
TENON_FUNCTION void divide_row(TENON_IN_ARGUMENTS const struct NormalizeArguments* job,
                               int64_t index, struct Row* body, struct Row* ends) {
  const bool is_peeled = TENON_FIXED(PEELED, job->is_peeled) != 0;
  const int32_t lanes = TENON_FIXED(LANES, job->lanes);
  const int32_t member = (int32_t)member_of(job->teams);
  const int64_t segment = TENON_FIXED(IS_SPLIT, 1) ? group_along(&job->grid, 0) : 0;
  const int64_t output = job->rows.output_offset + index * job->rows.length;
  const int64_t length = index < job->rows.count ? job->rows.length : 0;
  const int32_t head = is_peeled ? (int32_t)(-output & (lanes - 1)) : 0;
  const int64_t tail = is_peeled ? head + ((length - head - lanes + 1) & -lanes) : length;
  const int64_t start = head + segment * job->segment_length;
  const struct Row row = {TENON_FIXED(NORMALIZATION, job->normalization),
                          TENON_FIXED(DTYPE, job->rows.dtype),
                          lanes,
                          TENON_FIXED(PACKETS, job->packets),
                          (int32_t)members_of(job->teams) * lanes,
                          job->rows.input_offset + index * job->rows.input_stride,
                          output,
                          start + member * lanes,
                          min_i64(start + job->segment_length, tail),
                          TENON_FIXED(SHIFTED, 0) != 0,
                          TENON_FIXED(PEELED, 0) != 0,
                          1,
                          0};
  *body = row;
  *ends = row;
  ends->lanes = 1;
  ends->packets = 1;
  ends->first = member < head ? member : tail + member - head;
  ends->end = segment == 0 && length != 0 ? length : ends->first;
  ends->shifts_input = false;
  ends->shifts_weights = false;
}

TENON_KERNEL void tenon_normalize(TENON_GLOBAL const uint8_t* TENON_RESTRICT input,
                                  TENON_GLOBAL const uint8_t* TENON_RESTRICT weight,
                                  TENON_GLOBAL const uint8_t* TENON_RESTRICT bias,
                                  TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                                  TENON_GLOBAL Value* TENON_RESTRICT partials,
                                  TENON_ARGUMENTS(NormalizeArguments) job) {
  TENON_SHARED struct Partial cells[TENON_GROUP_SIZE];
  const int64_t index = team_of(job->teams, group_along(&job->grid, 1));
  struct Row row;
  struct Row ends;
  divide_row(job, index, &row, &ends);
  const bool is_peeled = TENON_FIXED(PEELED, job->is_peeled) != 0;
  const bool is_log = row.normalization == TENON_LOG_SOFTMAX;
  const bool is_softmax = row.normalization == TENON_SOFTMAX || is_log;
  const bool is_centred = row.normalization == TENON_LAYER_NORM;
  const int32_t step = row.packets * row.packet_stride;
  const bool stays_in_registers =
      TENON_FIXED(IN_REGISTERS, job->segments == 1 && job->segment_length <= step) != 0;
  const Value length = (Value)job->rows.length;
  const Value root_epsilon = value_of(job->root_epsilon);
  const struct Partial zeros = {{0}};
  Value values[capacity];
  Value end_value = 0;

  if (is_peeled) load_step(input, &ends, ends.first, &end_value);
  if (is_centred) {
    load_values_if(index < job->rows.count, input, row.dtype, row.input, 1, &row.pivot);
  }
  ends.pivot = row.pivot;
  struct Partial range = {{extreme(false)}};
  struct Partial error = zeros;
  if (takes_pass(job, range_pass)) {
    for (int64_t first = row.first; first < row.end; first += step) {
      load_step(input, &row, first, values);
      add_compensated(true, measure_step(true, &row, first, values, 0.5F / length), &range, &error);
      if (stays_in_registers) break;
    }
    if (is_peeled) {
      range =
          combine(true, range, measure_step(true, &ends, ends.first, &end_value, 0.5F / length));
    }
  }
  range = finish_pass(partials, cells, job, range_pass, index, range);
  if (is_softmax) {
    row.pivot = range.values[greatest];
  } else {
    row.prescale = reciprocal_power_of_two(fmax(range.values[greatest], fabs(root_epsilon)));
  }
#if TENON_TEAM_VALUES > 1
  if (is_centred) {
    const Value near_mean = row.pivot + range.values[shifted_sum] / length;
    row.pivot = fabs(near_mean) < extreme(true) ? near_mean * row.prescale
                                                : range.values[scaled_sum] * row.prescale * 2;
  }
#endif
  ends.pivot = row.pivot;
  ends.prescale = row.prescale;
  if (is_peeled) centre_step(&ends, &end_value);

  struct Partial sums = zeros;
  error = zeros;
  if (takes_pass(job, sums_pass)) {
    for (int64_t first = row.first; first < row.end; first += step) {
      if (!stays_in_registers) load_step(input, &row, first, values);
      centre_step(&row, values);
      add_compensated(false, measure_step(false, &row, first, values, 0), &sums, &error);
      if (stays_in_registers) break;
    }
    if (is_peeled)
      sums = combine(false, sums, measure_step(false, &ends, ends.first, &end_value, 0));
  }
  sums = finish_pass(partials, cells, job, sums_pass, index, sums);
  if (!takes_pass(job, output_pass)) return;
  Value mean = 0;
#if TENON_TEAM_VALUES > 1
  if (is_centred) mean = sums.values[plain_sum] / length;
  if (is_log) mean = log1p(sums.values[spread_sum] + (sums.values[plain_sum] - 1));
#endif
  const Value variance = sums.values[spread_sum] / length - mean * mean;
  const Value root = root_epsilon * row.prescale;
  Value square = variance + root * fabs(root);
  // Prescaling may make epsilon vanish, but it must still turn a constant row into zeros.
  if (square == 0 && root_epsilon > 0) square = 1;
  const Value scale = is_log ? 1 : 1 / (is_softmax ? sums.values[spread_sum] : sqrt(square));

  for (int64_t first = row.first; first < row.end; first += step) {
    if (!stays_in_registers) {
      load_step(input, &row, first, values);
      centre_step(&row, values);
    }
    store_step(weight, bias, output, job, &row, first, mean, scale, values);
    if (stays_in_registers) break;
  }
  if (is_peeled) store_step(weight, bias, output, job, &ends, ends.first, mean, scale, &end_value);
}
