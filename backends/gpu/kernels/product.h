// What the two kernels for matrix products share.
#pragma once

#include "values.h"

/// One split of the depth of one item.
struct DepthSplit {
  int64_t index;
  int64_t first;  ///< Along the depth.
  int64_t end;
  int64_t left;  ///< Where the item's matrices start.
  int64_t right;
  int64_t bias;
  int64_t output;
};

TENON_FUNCTION struct DepthSplit depth_split_of(
    TENON_IN_ARGUMENTS const struct MatmulArguments* job, uint32_t item) {
  const int64_t index = group_along(&job->grid, 2);
  const int32_t rank = TENON_FIXED(RANK, job->batch.rank);
  const struct DepthSplit split = {
      index,
      index * job->split_depth,
      min_i64((index + 1) * job->split_depth, job->depth),
      position_of(&job->batch, rank, 1, &job->left.batch, item),
      position_of(&job->batch, rank, 1, &job->right.batch, item),
      position_of(&job->batch, rank, 1, &job->bias, item),
      position_of(&job->batch, rank, 1, &job->output, item) + index * job->output_split_stride};
  return split;
}

/// Adds the bias to `lanes` neighbours of a row, and stores them, if they are part of the output.
TENON_FUNCTION void store_sums(TENON_GLOBAL const uint8_t* bias, TENON_GLOBAL uint8_t* output,
                               TENON_IN_ARGUMENTS const struct MatmulArguments* job,
                               const struct DepthSplit* split, int64_t row, int64_t column,
                               int32_t lanes, Value* sums) {
  if (row >= job->left.lines || column >= job->right.lines) return;
  const int32_t bias_dtype = TENON_FIXED(BIAS, job->bias_dtype);
  if (bias_dtype >= 0 && split->index == 0) {
    TENON_UNROLL
    for (int32_t i = 0; i < lanes; ++i) {
      const int64_t at = row * job->bias_row_stride + (column + i) * job->bias_column_stride;
      Value addend;
      load_values(bias, bias_dtype, split->bias + at, 1, &addend);
      sums[i] += addend;
    }
  }
  const int64_t at = row * job->output_row_stride + column * job->output_column_stride;
  store_values(output, TENON_FIXED(OUTPUT, job->output_dtype), split->output + at, lanes, sums);
}
