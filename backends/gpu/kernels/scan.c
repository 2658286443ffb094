// Each team makes the running sum of one segment of a row. It starts from the running sum of the
// segments' own sums, which an earlier launch stored.
//
// With TENON_PEELED, rows are not aligned. Each is taken from the aligned position before its
// output, and its ends move lane by lane. With TENON_SHIFTED, the input is aligned differently.

#include "team.h"

enum { run = scan_run_bytes / sizeof(Value) };

TENON_FUNCTION struct Partial combine(int32_t how, struct Partial a, struct Partial b) {
  const struct Partial sum = {{plus(a.values[0], b.values[0])}};
  return sum;
}

/// The columns of a segment's first element and of the row's end, and where the row lies.
struct Segment {
  int64_t first;
  int64_t end;
  int64_t input;
  int64_t output;
};

/// Whether a packet, and what a shifted load takes after it, is inside the row.
TENON_FUNCTION bool is_whole(const struct Segment* segment, int64_t column) {
  return !TENON_FIXED(PEELED, 1) || (column >= 0 && column + 2 * TENON_LANES <= segment->end);
}

TENON_FUNCTION void load_columns(TENON_GLOBAL const uint8_t* input, int32_t dtype,
                                 const struct Segment* segment, int64_t column, Value* values) {
  const int64_t position = segment->input + column;
  if (!is_whole(segment, column)) {
    TENON_UNROLL
    for (int32_t i = 0; i < TENON_LANES; ++i) {
      load_values_if(column + i >= 0 && column + i < segment->end, input, dtype, position + i, 1,
                     values + i);
    }
  } else if (TENON_FIXED(SHIFTED, 0)) {
    const struct Tail tail = no_tail();
    load_shifted_values(input, dtype, &tail, position, TENON_LANES, TENON_LANES, values);
  } else {
    load_values_if(column < segment->end, input, dtype, position, TENON_LANES, values);
  }
}

TENON_FUNCTION void store_columns(TENON_GLOBAL uint8_t* output, int32_t dtype,
                                  const struct Segment* segment, int64_t column,
                                  const Value* values) {
  const int64_t position = segment->output + column;
  if (column >= segment->end) return;
  if (is_whole(segment, column)) {
    store_values(output, dtype, position, TENON_LANES, values);
    return;
  }
  TENON_UNROLL
  for (int32_t i = 0; i < TENON_LANES; ++i) {
    if (column + i < 0 || column + i >= segment->end) continue;
    store_values(output, dtype, position + i, 1, values + i);
  }
}

TENON_KERNEL void tenon_scan(TENON_GLOBAL const uint8_t* TENON_RESTRICT input,
                             TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                             TENON_GLOBAL Value* TENON_RESTRICT sums,
                             TENON_ARGUMENTS(ScanArguments) job) {
  TENON_SHARED struct Partial cells[TENON_GROUP_SIZE];
  const int32_t dtype = TENON_FIXED(DTYPE, job->rows.dtype);
  const int64_t segment = group_along(&job->grid, 0);
  const int64_t row = team_of(job->teams, group_along(&job->grid, 1));
  const bool has_row = row < job->rows.count;
  const int64_t start = job->rows.output_offset + row * job->rows.length;
  // A team without a row is at the end of an empty one.
  const int64_t skipped = has_row ? start & (job->peeled_lanes - 1) : 0;
  const struct Segment part = {segment * job->segment_length - skipped,
                               has_row ? job->rows.length : 0,
                               job->rows.input_offset + row * job->rows.input_stride, start};

  Value carry = 0;
  if (has_row && segment > 0 && !job->sums_only) carry = sums[row * job->segments + segment - 1];
  int64_t done = 0;
  do {
    const int64_t at = part.first + done + member_of(job->teams) * run;
    Value values[run];
    TENON_UNROLL_FIXED
    for (int32_t i = 0; i < run; i += TENON_LANES) {
      load_columns(input, dtype, &part, at + i, values + i);
    }
    TENON_UNROLL_FIXED
    for (int32_t i = 1; i < run; ++i) values[i] = plus(values[i - 1], values[i]);

    const struct Partial own = {{values[run - 1]}};
    struct Partial before = {{0}};
    const Value total = scan_team(0, cells, job->teams, own, &before).values[0];
    TENON_UNROLL_FIXED
    for (int32_t i = 0; i < run; ++i) values[i] = plus(carry, plus(before.values[0], values[i]));
    TENON_UNROLL_FIXED
    for (int32_t i = 0; i < run; i += TENON_LANES) {
      if (!job->sums_only) store_columns(output, dtype, &part, at + i, values + i);
    }
    carry = plus(carry, total);
    done += members_of(job->teams) * run;
  } while (done < job->segment_length);
  if (has_row && job->sums_only && member_of(job->teams) == 0) {
    sums[row * job->segments + segment] = carry;
  }
}
