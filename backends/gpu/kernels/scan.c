// Each team makes the running sum of one segment of a row. It starts from the running sum of the
// segments' own sums, which an earlier launch stored.

#include "team.h"

enum { run = scan_run_bytes / sizeof(Value) };

TENON_FUNCTION struct Partial combine(int32_t how, struct Partial a, struct Partial b) {
  const struct Partial sum = {{plus(a.values[0], b.values[0])}};
  return sum;
}

TENON_KERNEL void tenon_scan(TENON_GLOBAL const uint8_t* TENON_RESTRICT input,
                             TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                             TENON_GLOBAL Value* TENON_RESTRICT sums,
                             TENON_ARGUMENTS(ScanArguments) job) {
  TENON_SHARED struct Partial cells[TENON_GROUP_SIZE];
  const int32_t dtype = TENON_FIXED(DTYPE, job->rows.dtype);
  const int64_t segment = group_along(&job->grid, 0);
  const int64_t row = team_of(job->teams, group_along(&job->grid, 1));
  const int64_t first = segment * job->segment_length;
  const bool has_row = row < job->rows.count;
  const int64_t end = has_row ? min_i64(job->segment_length, job->rows.length - first) : 0;
  const int64_t from = job->rows.input_offset + row * job->rows.input_stride + first;
  const int64_t to = job->rows.output_offset + row * job->rows.length + first;

  Value carry = 0;
  if (has_row && segment > 0 && !job->sums_only) carry = sums[row * job->segments + segment - 1];
  int64_t done = 0;
  do {
    const int64_t at = done + member_of(job->teams) * run;
    Value values[run];
    TENON_UNROLL_FIXED
    for (int32_t i = 0; i < run; i += TENON_LANES) {
      load_values_if(at + i < end, input, dtype, from + at + i, TENON_LANES, values + i);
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
      if (at + i >= end || job->sums_only) continue;
      store_values(output, dtype, to + at + i, TENON_LANES, values + i);
    }
    carry = plus(carry, total);
    done += members_of(job->teams) * run;
  } while (done < job->segment_length);
  if (has_row && job->sums_only && member_of(job->teams) == 0) {
    sums[row * job->segments + segment] = carry;
  }
}
