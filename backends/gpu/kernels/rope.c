// RoPE. Each thread turns one pair, in up to `rope_rows` rows that share its position.
//
// An angle is a 64-bit fraction of a turn, so a product that wraps drops the whole turns exactly,
// and no f64 is needed.

#include "values.h"

/// 2^64 / (2 * pi).
#define TENON_RADIAN 0x28BE60DB9391054AUL

TENON_FUNCTION uint64_t high_product(uint64_t a, uint64_t b) {
  const uint64_t middle = (a >> 32) * (uint32_t)b + ((uint64_t)(uint32_t)a * (uint32_t)b >> 32);
  const uint64_t other = (b >> 32) * (uint32_t)a + (uint32_t)middle;
  return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32);
}

/// `ratio ^ pair` radians, for a ratio that is a 64-bit fraction.
TENON_FUNCTION uint64_t falling_angle(uint64_t ratio, uint32_t pair) {
  uint64_t angle = TENON_RADIAN;
  for (; pair != 0; pair >>= 1, ratio = high_product(ratio, ratio)) {
    if ((pair & 1) != 0) angle = high_product(angle, ratio);
  }
  return angle;
}

/// From the bits of an f64 in radians.
TENON_FUNCTION uint64_t angle_of(uint64_t radians) {
  const uint64_t significand = (radians & low_bits(52)) | (uint64_t)1 << 52;
  const int32_t shift = 1023 + 52 - (int32_t)(radians >> 52 & 0x7FF);
  if (shift <= 0 || shift >= 128) return 0;
  const uint64_t high = high_product(significand, TENON_RADIAN);
  const uint64_t angle = shift >= 64 ? high >> (shift - 64)
                                     : high << (64 - shift) | significand * TENON_RADIAN >> shift;
  return radians >> 63 != 0 ? 0 - angle : angle;
}

TENON_KERNEL void tenon_rope(TENON_GLOBAL const uint8_t* input,
                             TENON_GLOBAL const uint8_t* positions,
                             TENON_GLOBAL const uint8_t* frequencies, TENON_GLOBAL uint8_t* output,
                             TENON_ARGUMENTS(RopeArguments) job) {
  const uint32_t item = (uint32_t)group_along(&job->grid, 0) * TENON_GROUP_SIZE + thread_index();
  if (item >= job->axes.items) return;
  const int32_t rank = TENON_FIXED(RANK, job->axes.rank);
  const int64_t position =
      (int64_t)load_as(positions, TENON_FIXED(POSITIONS, job->positions.dtype),
                       position_of(&job->axes, rank, 1, &job->positions.pairs, item), TENON_I64);
  const int64_t frequency = position_of(&job->axes, rank, 1, &job->frequencies.pairs, item);
  const int32_t frequency_dtype = TENON_FIXED(FREQUENCIES, job->frequencies.dtype);
  const uint64_t radians =
      frequency_dtype < 0 ? 0 : load_as(frequencies, frequency_dtype, frequency, TENON_F64);
  const uint64_t step =
      frequency_dtype < 0 ? falling_angle(job->ratio, (uint32_t)frequency) : angle_of(radians);
  const bool is_finite = (radians >> 52 & 0x7FF) != 0x7FF;
  const float half_turns =
      is_finite ? (float)(int64_t)(step * (uint64_t)position) * 0x1p-63F : extreme(true);
  const float sine = sinpi(half_turns);
  const float cosine = cospi(half_turns);

  const int64_t from = position_of(&job->axes, rank, 1, &job->input.pairs, item);
  const int64_t to = position_of(&job->axes, rank, 1, &job->output.pairs, item);
  const int64_t first = group_along(&job->grid, 1) * rope_rows;
  for (int64_t row = first; row < min_i64(first + rope_rows, job->rows); ++row) {
    float pair[2];
    TENON_UNROLL_FIXED
    for (int32_t i = 0; i < 2; ++i) {
      load_values(input, TENON_FIXED(INPUT, job->input.dtype),
                  from + row * job->input.row_stride + i * job->input.member_stride, 1, pair + i);
    }
    const float turned[2] = {pair[0] * cosine - pair[1] * sine, pair[1] * cosine + pair[0] * sine};
    TENON_UNROLL_FIXED
    for (int32_t i = 0; i < 2; ++i) {
      store_values(output, TENON_FIXED(OUTPUT, job->output.dtype),
                   to + row * job->output.row_stride + i * job->output.member_stride, 1,
                   turned + i);
    }
  }
}
