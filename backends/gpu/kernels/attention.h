// What attention and the merging of its splits share.
#pragma once

#include "values.h"

/// Where a row, which is a query of one head, starts in an operand.
TENON_FUNCTION int64_t start_of(TENON_IN_ARGUMENTS const struct AttentionArguments* job,
                                TENON_IN_ARGUMENTS const struct AttentionOperand* operand,
                                uint32_t item, int64_t row) {
  const int64_t query = row / job->group;
  return position_of(&job->batch, job->batch.rank, 1, &operand->batch, item) +
         query * operand->row_stride + (row - query * job->group) * operand->head_stride;
}

/// A split leaves a part for each row: its greatest score, the total of its weights, and its sums.
enum { part_maximum, part_total, part_sums };

TENON_FUNCTION int64_t part_of(TENON_IN_ARGUMENTS const struct AttentionArguments* job,
                               uint32_t item, int64_t row, int64_t split) {
  return ((item * job->rows + row) * job->splits + split) * (part_sums + job->value_features);
}

/// A row that sees no key gives zeros.
TENON_FUNCTION void store_result(TENON_GLOBAL uint8_t* output, int32_t dtype, int64_t position,
                                 float sum, float total) {
  const float result = total != 0 ? sum / total : 0;
  store_values(output, dtype, position, 1, &result);
}
