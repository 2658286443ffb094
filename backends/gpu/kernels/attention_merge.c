// Merges the splits of attention's keys, in order. Each thread makes one element of the output.

#include "attention.h"

TENON_KERNEL void tenon_attention_merge(TENON_GLOBAL const float* TENON_RESTRICT parts,
                                        TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                                        TENON_ARGUMENTS(AttentionArguments) job) {
  const int64_t element = group_along(&job->grid, 0) * TENON_GROUP_SIZE + thread_index();
  const int64_t column = element % job->value_features;
  const int64_t row = element / job->value_features % job->rows;
  const int64_t item = element / job->value_features / job->rows;
  if (item >= job->batch.items) return;
  TENON_GLOBAL const float* const first = parts + part_of(job, (uint32_t)item, row, 0);
  const int64_t step = part_sums + job->value_features;
  float maximum = first[part_maximum];
  for (int64_t i = 1; i < job->splits; ++i) maximum = fmax(maximum, first[i * step + part_maximum]);
  float total = 0;
  float sum = 0;
  for (int64_t i = 0; i < job->splits; ++i) {
    const float factor = exp(first[i * step + part_maximum] - maximum);
    total = multiply_add(factor, first[i * step + part_total], total);
    sum = multiply_add(factor, first[i * step + part_sums + column], sum);
  }
  const int64_t start = start_of(job, &job->output, (uint32_t)item, row);
  store_result(output, (int32_t)job->output.dtype, start + column * job->output.column_stride, sum,
               total);
}
