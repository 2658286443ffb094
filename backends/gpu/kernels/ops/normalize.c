// Softmax and the norms. Each team finds the centre of one row, then its spread, and then writes
// it. Each thread holds TENON_HELD packets, and a row of more is read again for each step.

TENON_FUNCTION Value join(bool takes_greater, Value a, Value b) {
  return takes_greater ? fmax(a, b) : a + b;
}

TENON_FUNCTION struct Partial combine(int32_t takes_greater, struct Partial a, struct Partial b) {
  const struct Partial joined = {{join(takes_greater, a.values[0], b.values[0])}};
  return joined;
}

TENON_FUNCTION Value join_lanes(bool takes_greater, const Value* values) {
  Value joined = values[0];
  TENON_UNROLLED
  for (int32_t i = 1; i < TENON_LANES; ++i) joined = join(takes_greater, joined, values[i]);
  return joined;
}

/// Kahan's, for the many terms that a long row gives each thread. `excess` starts at 0.
TENON_FUNCTION Value add_carefully(Value sum, Value term, Value* excess) {
  const Value corrected = term - *excess;
  const Value result = sum + corrected;
  *excess = fabs(result) < extreme(true) ? (result - sum) - corrected : 0;
  return result;
}

/// Makes the values what is scaled in the end, and returns their part of the spread.
TENON_FUNCTION Value recentre(bool is_softmax, Value centre, Value* values) {
  Value spread = 0;
  TENON_UNROLLED
  for (int32_t i = 0; i < TENON_LANES; ++i) {
    values[i] = is_softmax ? exp(values[i] - centre) : values[i] - centre;
    spread = is_softmax ? spread + values[i] : multiply_add(values[i], values[i], spread);
  }
  return spread;
}

TENON_FUNCTION void write_scaled(TENON_GLOBAL const uint8_t* weight,
                                 TENON_GLOBAL const uint8_t* bias, TENON_GLOBAL uint8_t* output,
                                 const struct NormalizeArguments* job, int64_t row, int64_t column,
                                 Value scale, Value* values) {
  const int32_t weight_dtype = TENON_FIXED(WEIGHT, job->weight_dtype);
  const int32_t bias_dtype = TENON_FIXED(BIAS, job->bias_dtype);
  Value weights[TENON_LANES];
  Value biases[TENON_LANES];
  if (weight_dtype >= 0) {
    load_values(weight, weight_dtype, job->weight_offset + column, TENON_LANES, weights);
  }
  if (bias_dtype >= 0)
    load_values(bias, bias_dtype, job->bias_offset + column, TENON_LANES, biases);
  TENON_UNROLLED
  for (int32_t i = 0; i < TENON_LANES; ++i) {
    values[i] *= scale;
    if (weight_dtype >= 0) values[i] *= weights[i];
    if (bias_dtype >= 0) values[i] += biases[i];
  }
  store_values(output, TENON_FIXED(DTYPE, job->rows.dtype),
               job->rows.output_offset + row * job->rows.length + column, TENON_LANES, values);
}

/// A thread's part of a row.
struct Reader {
  int32_t dtype;
  int64_t row;  ///< Its position in the input.
  int64_t end;
  int32_t apart;  ///< From one of its packets to the next.
};

TENON_FUNCTION void hold(TENON_GLOBAL const uint8_t* input, struct Reader reader, int64_t first,
                         Value (*held)[TENON_LANES]) {
  TENON_EACH_LANE
  for (int32_t i = 0; i < TENON_HELD; ++i) {
    const int64_t at = first + i * reader.apart;
    load_values_if(at < reader.end, input, reader.dtype, reader.row + at, TENON_LANES, held[i]);
  }
}

TENON_KERNEL void tenon_normalize(TENON_GLOBAL const uint8_t* TENON_RESTRICT input,
                                  TENON_GLOBAL const uint8_t* TENON_RESTRICT weight,
                                  TENON_GLOBAL const uint8_t* TENON_RESTRICT bias,
                                  TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                                  TENON_ARGUMENTS struct NormalizeArguments job) {
  TENON_SHARED struct Partial cells[TENON_GROUP_SIZE];
  const int32_t normalization = TENON_FIXED(NORMALIZATION, job.normalization);
  const bool is_softmax = normalization == normalization_softmax;
  const bool has_centre = normalization != normalization_rms_norm;
  const int64_t row = team_of(job.teams, group_along(&job.grid, 0));
  const int64_t end = row < job.rows.count ? job.rows.length : 0;
  const int32_t start = (int32_t)member_of(job.teams) * TENON_LANES;
  const int32_t apart = (int32_t)members_of(job.teams) * TENON_LANES;
  const struct Reader reader = {TENON_FIXED(DTYPE, job.rows.dtype),
                                job.rows.input_offset + row * job.rows.input_stride, end, apart};
  const bool is_held = job.rows.length <= TENON_HELD * apart;
  Value held[TENON_HELD][TENON_LANES];

  Value centre = 0;
  if (has_centre) {
    const Value neutral = is_softmax ? extreme(false) : 0;
    struct Partial own = {{neutral}};
    Value excess = 0;
    for (int64_t first = start; first < end; first += TENON_HELD * apart) {
      hold(input, reader, first, held);
      Value term = neutral;
      TENON_EACH_LANE
      for (int32_t i = 0; i < TENON_HELD; ++i) {
        const Value joined = join_lanes(is_softmax, held[i]);
        term = join(is_softmax, term, first + i * apart < end ? joined : neutral);
      }
      own.values[0] =
          is_softmax ? fmax(own.values[0], term) : add_carefully(own.values[0], term, &excess);
    }
    centre = fold(is_softmax, cells, job.teams, own).values[0];
    if (!is_softmax) centre /= (Value)job.rows.length;
  }

  struct Partial own = {{0}};
  Value excess = 0;
  for (int64_t first = start; first < end; first += TENON_HELD * apart) {
    if (!is_held || !has_centre) hold(input, reader, first, held);
    Value term = 0;
    TENON_EACH_LANE
    for (int32_t i = 0; i < TENON_HELD; ++i) {
      const Value part = recentre(is_softmax, centre, held[i]);
      term += first + i * apart < end ? part : 0;
    }
    own.values[0] = add_carefully(own.values[0], term, &excess);
  }
  const Value spread = fold(false, cells, job.teams, own).values[0];
  const Value scale =
      1 / (is_softmax ? spread : sqrt(spread / (Value)job.rows.length + value_of(job.epsilon)));

  for (int64_t first = start; first < end; first += TENON_HELD * apart) {
    if (!is_held) {
      hold(input, reader, first, held);
      TENON_EACH_LANE
      for (int32_t i = 0; i < TENON_HELD; ++i) recentre(is_softmax, centre, held[i]);
    }
    TENON_EACH_LANE
    for (int32_t i = 0; i < TENON_HELD; ++i) {
      const int64_t at = first + i * apart;
      if (at < end) write_scaled(weight, bias, output, &job, row, at, scale, held[i]);
    }
  }
}
