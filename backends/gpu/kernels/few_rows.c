// A matrix product with at most TENON_ROWS rows, which streams the weights once and decodes them in
// registers. Each team makes TENON_TEAM_VALUES columns. At each step a thread loads
// `weight_packets` packets: of that many columns if the weights run in depth, and else of that many
// depths.
// Quantised weights run in depth, and a packet of them is `quantized_lanes` neighbours.
// With TENON_LEFT_SHIFTED or TENON_RIGHT_SHIFTED, that side's packets are not aligned.
//
// The generic kernel takes the same steps, and so adds in the same order, in narrower packets.

#ifdef TENON_GENERIC
#define TENON_TEAM_VALUES weight_packets
#define TENON_ROWS 2
#define TENON_LANES (TENON_QUANTIZED ? quantized_lanes : 1)
#define TENON_LEFT_LANES 1
#define TENON_RIGHT_RUNS_IN_DEPTH 1
#else
#define TENON_STEP_DEPTHS depths
#endif

#include "product.h"
#include "team.h"
#if TENON_QUANTIZED
#include "quantized.h"
#endif

enum { depths = weight_packets * TENON_LANES / TENON_TEAM_VALUES };

TENON_FUNCTION struct Partial combine(int32_t how, struct Partial a, struct Partial b) {
  TENON_UNROLL
  for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i) a.values[i] += b.values[i];
  return a;
}

struct Tails {
  struct Tail left;
  struct Tail right;
};

/// Gives zeros past the `remaining` elements of the run, and in place of all unless `is_inside`.
TENON_FUNCTION void load_run(bool is_shifted, bool is_inside, TENON_GLOBAL const uint8_t* memory,
                             int32_t dtype, const struct Tail* tail, int64_t position,
                             int32_t lanes, int64_t remaining, Value* values) {
  if (is_shifted) {
    const int32_t count = is_inside ? (int32_t)min_i64(remaining, lanes) : 0;
    load_shifted_values(memory, dtype, tail, position, lanes, count, values);
  } else {
    load_values_if(is_inside, memory, dtype, position, lanes, values);
  }
}

/// Adds the products of `depths` depths from `first`.
TENON_FUNCTION void accumulate(TENON_GLOBAL const uint8_t* left, TENON_GLOBAL const uint8_t* right,
                               TENON_IN_ARGUMENTS const struct MatmulArguments* job,
                               const struct DepthSplit* split, const struct Tails* tails,
                               int64_t first_row, int64_t first_column, int64_t first, int64_t end,
                               struct Partial* sums) {
  Value weights[weight_packets][TENON_LANES];
  TENON_UNROLL_FIXED
  for (int32_t i = 0; i < weight_packets; ++i) {
#if TENON_QUANTIZED
    // Columns past the last repeat it, so that no load waits for a branch.
    const int64_t column = min_i64(first_column + i, job->right.lines - 1);
    decode_run(TENON_FIXED(FORMAT, job->format),
               right + split->right + column * job->right.line_stride, first, TENON_LANES,
               weights[i]);
#else
    const int64_t column = first_column + (TENON_RIGHT_RUNS_IN_DEPTH ? i : 0);
    const int64_t depth = first + (TENON_RIGHT_RUNS_IN_DEPTH ? 0 : i);
    const int64_t at = column * job->right.line_stride + depth * job->right.depth_stride;
    load_run(TENON_FIXED(RIGHT_SHIFTED, 0), column < job->right.lines && depth < end, right,
             TENON_FIXED(RIGHT, job->right.dtype), &tails->right, split->right + at, TENON_LANES,
             TENON_RIGHT_RUNS_IN_DEPTH ? end - depth : TENON_LANES, weights[i]);
#endif
  }
  TENON_UNROLL_FIXED
  for (int32_t row = 0; row < TENON_ROWS; ++row) {
    Value factors[depths];
    TENON_UNROLL_FIXED
    for (int32_t i = 0; i < depths; i += TENON_LEFT_LANES) {
      const int64_t at =
          (first_row + row) * job->left.line_stride + (first + i) * job->left.depth_stride;
      load_run(TENON_FIXED(LEFT_SHIFTED, 0), first_row + row < job->left.lines && first + i < end,
               left, TENON_FIXED(LEFT, job->left.dtype), &tails->left, split->left + at,
               TENON_LEFT_LANES, end - first - i, factors + i);
    }
    TENON_UNROLL
    for (int32_t i = 0; i < depths * TENON_TEAM_VALUES; ++i) {
      const int32_t depth = i / TENON_TEAM_VALUES;
      const int32_t column = i % TENON_TEAM_VALUES;
      const Value weight =
          TENON_RIGHT_RUNS_IN_DEPTH ? weights[column][depth] : weights[depth][column];
      sums[row].values[column] = multiply_add(factors[depth], weight, sums[row].values[column]);
    }
  }
}

TENON_KERNEL void tenon_few_rows(TENON_GLOBAL const uint8_t* TENON_RESTRICT left,
                                 TENON_GLOBAL const uint8_t* TENON_RESTRICT right,
                                 TENON_GLOBAL const uint8_t* TENON_RESTRICT bias,
                                 TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                                 TENON_ARGUMENTS(MatmulArguments) job) {
  TENON_SHARED struct Partial cells[TENON_GROUP_SIZE];
  const uint64_t team = team_of(job->teams, group_along(&job->grid, 0));
  const uint64_t teams_in_item =
      (uint64_t)(job->right.lines + TENON_TEAM_VALUES - 1) / TENON_TEAM_VALUES;
  // Teams past the last item are past its last column.
  const uint32_t item = (uint32_t)min_i64(team / teams_in_item, job->batch.items - 1);
  const int64_t first_column = (team - item * teams_in_item) * TENON_TEAM_VALUES;
  const struct DepthSplit split = depth_split_of(job, item);
  const int64_t first_row = group_along(&job->grid, 1) * TENON_ROWS;
  const int64_t end = first_column < job->right.lines ? split.end : 0;

  struct Tails tails = {no_tail(), no_tail()};
#if TENON_LEFT_SHIFTED
  tails.left = load_tail(left, job->left.limit, bits_of(TENON_LEFT), TENON_LEFT_LANES);
#endif
#if TENON_RIGHT_SHIFTED
  tails.right = load_tail(right, job->right.limit, bits_of(TENON_RIGHT), TENON_LANES);
#endif

  struct Partial sums[TENON_ROWS] = {{{0}}};
  const int32_t step = TENON_FIXED(STEP_DEPTHS, job->step_depths);
  for (int64_t start = split.first + member_of(job->teams) * step; start < end;
       start += members_of(job->teams) * step) {
    for (int32_t done = 0; done < step; done += depths) {
      accumulate(left, right, job, &split, &tails, first_row, first_column, start + done, end,
                 sums);
    }
  }

  int64_t row = first_row;
  do {
    struct Partial total = reduce_team(0, cells, job->teams, sums[0]);
    TENON_UNROLL_FIXED
    for (int32_t i = 0; i < TENON_TEAM_VALUES; ++i) {
      if (member_of(job->teams) != 0) break;
      store_sums(bias, output, job, &split, row, first_column + i, 1, total.values + i);
    }
    // Indexing the sums by a variable would take them out of the registers.
    TENON_UNROLL
    for (int32_t i = 1; i < TENON_ROWS; ++i) sums[i - 1] = sums[i];
  } while (++row < min_i64(first_row + TENON_ROWS, job->left.lines));
}
