// Pooling and resizing. Each thread folds the window of one output, a row at a time.

#include "values.h"

/// A weight of one axis, or 1 for a maximum.
TENON_FUNCTION float weight_at(TENON_GLOBAL const uint8_t* weights, bool weighs, int64_t position) {
  return weighs ? ((TENON_GLOBAL const float*)weights)[position] : 1.0F;
}

TENON_FUNCTION float fold_tap(float result, float value, float weight, bool weighs) {
  if (weighs) return multiply_add(value, weight, result);
  return value > result || value != value ? value : result;
}

TENON_KERNEL void tenon_resample(TENON_GLOBAL const uint8_t* input,
                                 TENON_GLOBAL const uint8_t* row_ranges,
                                 TENON_GLOBAL const uint8_t* row_weights,
                                 TENON_GLOBAL const uint8_t* column_ranges,
                                 TENON_GLOBAL const uint8_t* column_weights,
                                 TENON_GLOBAL uint8_t* output,
                                 TENON_ARGUMENTS(ResampleArguments) job) {
  const uint32_t item = item_index(job->first_group);
  if (item >= job->items) return;
  const int32_t dtype = TENON_FIXED(DTYPE, job->dtype);
  const bool weighs = TENON_FIXED(WEIGHS, job->weighs) != 0;
  const uint32_t pixel = quotient(item, job->depth);
  const uint32_t line = quotient(pixel, job->columns.outputs);
  const uint32_t plane = quotient(line, job->rows.outputs);
  const int64_t column = pixel - line * job->columns.outputs.extent;
  const int64_t row = line - plane * job->rows.outputs.extent;

  const int64_t first_row = load_index(row_ranges, 64, job->rows.ranges + 2 * row);
  const int64_t rows = load_index(row_ranges, 64, job->rows.ranges + 2 * row + 1);
  const int64_t first_column = load_index(column_ranges, 64, job->columns.ranges + 2 * column);
  const int64_t columns = load_index(column_ranges, 64, job->columns.ranges + 2 * column + 1);
  const int64_t corner = job->input_offset + (int64_t)plane * job->plane_stride +
                         first_row * job->rows.stride + first_column * job->columns.stride +
                         (int64_t)(item - pixel * job->depth.extent);
  const int64_t down = job->rows.weights + row * job->rows.weight_row_stride;
  const int64_t across = job->columns.weights + column * job->columns.weight_row_stride;
  const float start = weighs ? 0.0F : extreme(false);
  float result[1] = {start};
  for (int64_t y = 0; y < rows; ++y) {
    float part = start;
    for (int64_t x = 0; x < columns; ++x) {
      float value[1];
      load_values(input, dtype, corner + y * job->rows.tap_stride + x * job->columns.tap_stride, 1,
                  value);
      const int64_t at = across + x * job->columns.weight_tap_stride;
      part = fold_tap(part, value[0], weight_at(column_weights, weighs, at), weighs);
    }
    const int64_t at = down + y * job->rows.weight_tap_stride;
    result[0] = fold_tap(result[0], part, weight_at(row_weights, weighs, at), weighs);
  }
  // A store of u8 truncates and saturates.
  if (job->rounds != 0) result[0] += 0.5F;
  store_values(output, dtype, job->output_offset + (int64_t)item, 1, result);
}
