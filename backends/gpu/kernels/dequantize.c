// Decodes rows of quantised blocks. A team takes a stretch of one row, and each of its threads
// `dequantized_per_thread` neighbours, which it stores TENON_LANES at a time.

#define TENON_KEEPS_SUBNORMALS

#include "quantized.h"

TENON_KERNEL void tenon_dequantize(TENON_GLOBAL const uint8_t* TENON_RESTRICT input,
                                   TENON_GLOBAL const uint8_t* TENON_RESTRICT indices,
                                   TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                                   TENON_GLOBAL volatile struct BadIndex* bad,
                                   TENON_ARGUMENTS(DequantizeArguments) job) {
  const int64_t row = team_of(job->teams, group_along(&job->grid, 1));
  const int64_t run = group_along(&job->grid, 0) * members_of(job->teams) + member_of(job->teams);
  const int64_t first = run * dequantized_per_thread;
  if (row >= job->rows.count || first >= job->rows.length) return;
  int64_t source = row;
  if (job->index_bits != 0) {
    source = load_index(indices, job->index_bits, job->indices_offset + row);
    if (is_bad_index(source, job->input_rows, bad)) return;
  }

  float values[dequantized_per_thread];
  decode_run(TENON_FIXED(FORMAT, job->format),
             input + job->rows.input_offset + source * job->rows.input_stride, first,
             dequantized_per_thread, values);
  const int64_t position = job->rows.output_offset + row * job->rows.length + first;
  TENON_UNROLL_FIXED
  for (int32_t i = 0; i < dequantized_per_thread; i += TENON_LANES) {
    store_values(output, TENON_FIXED(DTYPE, job->rows.dtype), position + i, TENON_LANES,
                 values + i);
  }
}
