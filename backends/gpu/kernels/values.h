// Numbers of the one compute type, TENON_TYPE, that a kernel is built for.
#pragma once

#include "codes.h"
#include "indexing.h"
#include "shifted.h"

#if TENON_TYPE == TENON_F32
typedef float Value;
#define value_of(code) float_of_bits((uint32_t)(code))
#define code_of bits_of_float
#define multiply_add multiply_add_f32
#elif TENON_TYPE == TENON_F64
typedef double Value;
#define value_of double_of_bits
#define code_of bits_of_double
#define multiply_add multiply_add_f64
#elif TENON_TYPE == TENON_I32
typedef int32_t Value;
#define value_of(code) ((int32_t)(code))
#define code_of(value) ((uint32_t)(value))
#elif TENON_TYPE == TENON_I64
typedef int64_t Value;
#define value_of(code) ((int64_t)(code))
#define code_of(value) ((uint64_t)(value))
#endif

#define TENON_IS_REAL (TENON_TYPE == TENON_F32 || TENON_TYPE == TENON_F64)

/// Integers wrap.
TENON_FUNCTION Value plus(Value a, Value b) {
  return TENON_IS_REAL ? a + b : value_of(code_of(a) + code_of(b));
}

/// The greatest value, or the least. For floats, an infinity.
TENON_FUNCTION Value extreme(bool is_greatest) {
  const struct NumberFormat format = dtypes[TENON_TYPE].format;
  if (TENON_IS_REAL) return value_of((format.max_code + 1) | (is_greatest ? 0 : sign_bit(format)));
  return value_of(is_greatest ? format.max_code : sign_bit(format));
}

/// `lanes` neighbours: in one access, or in a generic kernel one by one.
TENON_FUNCTION void load_values(TENON_GLOBAL const uint8_t* memory, int32_t dtype, int64_t position,
                                int32_t lanes, Value* values) {
#ifdef TENON_GENERIC
  for (int32_t i = 0; i < lanes; ++i) {
    values[i] = dtype == TENON_TYPE ? ((TENON_GLOBAL const Value*)memory)[position + i]
                                    : value_of(load_as(memory, dtype, position + i, TENON_TYPE));
  }
#else
  struct Packet packet;
  load_packet(memory, position, bits_of(dtype), lanes, &packet);
  TENON_UNROLL
  for (int32_t i = 0; i < lanes; ++i) values[i] = value_of(lane_as(&packet, dtype, i, TENON_TYPE));
#endif
}

/// Gives zeros, and reads nothing, unless `is_inside`.
TENON_FUNCTION void load_values_if(bool is_inside, TENON_GLOBAL const uint8_t* memory,
                                   int32_t dtype, int64_t position, int32_t lanes, Value* values) {
#ifdef TENON_GENERIC
  for (int32_t i = 0; i < lanes; ++i) values[i] = 0;
  if (is_inside) load_values(memory, dtype, position, lanes, values);
#else
  // Only the access is conditional, so that several can be under way before any is converted.
  struct Packet packet = {{0}};
  if (is_inside) load_packet(memory, position, bits_of(dtype), lanes, &packet);
  const bool has_zero = dtypes[dtype].format.encoding != encoding_power_of_two;
  TENON_UNROLL
  for (int32_t i = 0; i < lanes; ++i) {
    values[i] = has_zero || is_inside ? value_of(lane_as(&packet, dtype, i, TENON_TYPE)) : 0;
  }
#endif
}

/// From any position. It gives zeros from the lane `count` on, which may be any number.
TENON_FUNCTION void load_shifted_values(TENON_GLOBAL const uint8_t* memory, int32_t dtype,
                                        const struct Tail* tail, int64_t position, int32_t lanes,
                                        int32_t count, Value* values) {
#ifdef TENON_GENERIC
  for (int32_t i = 0; i < lanes; ++i) {
    load_values_if(i < count, memory, dtype, position + i, 1, values + i);
  }
#else
  struct Packet packet;
  load_shifted(count > 0, memory, tail, position, bits_of(dtype), lanes, &packet);
  TENON_UNROLL
  for (int32_t i = 0; i < lanes; ++i) {
    const Value value = value_of(lane_as(&packet, dtype, i, TENON_TYPE));
    values[i] = i < count ? value : 0;
  }
#endif
}

TENON_FUNCTION void store_values(TENON_GLOBAL uint8_t* memory, int32_t dtype, int64_t position,
                                 int32_t lanes, const Value* values) {
#ifdef TENON_GENERIC
  for (int32_t i = 0; i < lanes; ++i) {
    store_from(memory, dtype, position + i, TENON_TYPE, code_of(values[i]));
  }
#else
  struct Packet packet;
  TENON_UNROLL
  for (int32_t i = 0; i < lanes; ++i) {
    set_lane_from(&packet, dtype, i, TENON_TYPE, code_of(values[i]));
  }
  store_packet(memory, position, bits_of(dtype), lanes, &packet);
#endif
}
