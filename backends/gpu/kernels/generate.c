// The sequences of plugin/compute.hpp. Each thread makes a few neighbours.

#include "values.h"

#if TENON_IS_REAL

TENON_FUNCTION void philox_block(uint64_t seed, uint64_t counter, uint32_t* words) {
  words[0] = (uint32_t)counter;
  words[1] = (uint32_t)(counter >> 32);
  words[2] = 0;
  words[3] = 0;
  TENON_UNROLL
  for (uint32_t i = 0; i < 10; ++i) {
    const uint64_t first = (uint64_t)words[0] * 0xD2511F53U;
    const uint64_t second = (uint64_t)words[2] * 0xCD9E8D57U;
    words[0] = (uint32_t)(second >> 32) ^ words[1] ^ ((uint32_t)seed + i * 0x9E3779B9U);
    words[1] = (uint32_t)second;
    words[2] = (uint32_t)(first >> 32) ^ words[3] ^ ((uint32_t)(seed >> 32) + i * 0xBB67AE85U);
    words[3] = (uint32_t)first;
  }
}

TENON_FUNCTION void make_uniform(TENON_IN_ARGUMENTS const struct GenerateArguments* job,
                                 int64_t item, Value* values) {
  enum { blocks = sizeof(Value) / 4 };
  uint32_t words[4 * blocks];
  TENON_UNROLL
  for (int32_t i = 0; i < blocks; ++i) {
    philox_block(job->seed, job->counter + item * blocks + i, words + 4 * i);
  }
  TENON_UNROLL
  for (int32_t i = 0; i < generated_per_thread; ++i) {
#if TENON_TYPE == TENON_F32
    values[i] = (Value)(words[i] >> 8) * (1 / (Value)(1 << 24));
#else
    const uint64_t word = words[2 * i] | (uint64_t)words[2 * i + 1] << 32;
    values[i] = (Value)(word >> 11) * (1 / (Value)((uint64_t)1 << 53));
#endif
  }
}

TENON_FUNCTION void make_normal(Value* values) {
  TENON_UNROLL
  for (int32_t i = 0; i < generated_per_thread; i += 2) {
    const Value radius = sqrt(-2 * log(1 - values[i]));
    const Value half_turns = 2 * values[i + 1] - 1;
    values[i] = radius * cospi(half_turns);
    values[i + 1] = radius * sinpi(half_turns);
  }
}

#endif

TENON_KERNEL void tenon_generate(TENON_GLOBAL uint8_t* output,
                                 TENON_ARGUMENTS(GenerateArguments) job) {
  const int64_t item = group_along(&job->grid, 0) * TENON_GROUP_SIZE + thread_index();
  const int64_t first = item * generated_per_thread;
  if (first >= job->count) return;
  const int32_t dtype = TENON_FIXED(DTYPE, job->dtype);

  Value values[generated_per_thread];
  TENON_UNROLL
  for (int32_t i = 0; i < generated_per_thread; ++i) values[i] = (Value)(first + i);
#if TENON_IS_REAL
  const int32_t sequence = TENON_FIXED(SEQUENCE, job->sequence);
  if (sequence != TENON_RAMP) make_uniform(job, item, values);
  if (sequence == TENON_NORMAL) make_normal(values);
#endif
  TENON_UNROLL
  for (int32_t i = 0; i < generated_per_thread; ++i) {
    const Value scaled = TENON_IS_REAL ? values[i] * value_of(job->scale)
                                       : value_of(code_of(values[i]) * job->scale);
    const Value shifted = plus(scaled, value_of(job->shift));
    values[i] = shifted < value_of(job->ceiling) ? shifted : value_of(job->ceiling);
  }

  if (TENON_LANES == generated_per_thread && first + generated_per_thread <= job->count) {
    store_values(output, dtype, job->offset + first, TENON_LANES, values);
    return;
  }
  TENON_UNROLL
  for (int32_t i = 0; i < generated_per_thread; ++i) {
    if (first + i < job->count) store_values(output, dtype, job->offset + first + i, 1, values + i);
  }
}
