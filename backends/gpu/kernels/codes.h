// Loads, conversions and stores of the codes of real numbers, with the results of a copy.
#pragma once

#include "convert.h"

// A generic kernel has one copy of these, and a specialised one reduces each use to its dtypes.
#ifdef TENON_GENERIC
#define TENON_BY_DTYPE TENON_OUTLINED
#else
#define TENON_BY_DTYPE TENON_FUNCTION
#endif

/// For floats whose every value is a normal f32, or zero. Weights are often subnormal, so this has
/// no slower path for those.
TENON_FUNCTION uint32_t widen_small_float(struct NumberFormat format, uint32_t code) {
  const uint32_t magnitude = code & ((uint32_t)sign_bit(format) - 1);
  const float unit = float_of_bits((uint32_t)(128 - format.bias - format.mantissa_bits) << 23);
  const uint32_t normal = (magnitude << (23 - format.mantissa_bits)) + ((127 - format.bias) << 23);
  const uint32_t finite =
      magnitude >> format.mantissa_bits != 0 ? normal : bits_of_float((float)magnitude * unit);
  const bool is_special = format.has_negative_zero ? magnitude > (uint32_t)format.max_code
                                                   : code == (uint32_t)format.nan_code;
  const bool is_infinite = format.has_infinity && magnitude == (uint32_t)format.max_code + 1;
  const uint32_t special = is_infinite ? 0x7F800000U : 0x7FC00000U;
  return (is_special ? special : finite) | code >> (format.bits - 1) << 31;
}

TENON_FUNCTION int64_t integer_of(int32_t dtype, uint64_t code) {
  if (dtype == TENON_BOOL) return code != 0 ? 1 : 0;
  const uint64_t sign = sign_bit(dtypes[dtype].format);
  return (int64_t)((code ^ sign) - sign);
}

TENON_OUTLINED uint64_t convert_rare_code(int32_t from, uint64_t code, int32_t to) {
  return convert_code(dtypes[from].format, code, dtypes[to].format, false);
}

TENON_BY_DTYPE uint64_t converted(int32_t from, uint64_t code, int32_t to) {
  if (from == to) return code;
  const struct DType source = dtypes[from];
  const struct DType target = dtypes[to];
  if (source.format.encoding == encoding_bool || source.format.encoding == encoding_integer) {
    const int64_t whole = integer_of(from, code);
    if (to == TENON_BOOL) return whole != 0 ? 1 : 0;
    if (to == TENON_F32) return bits_of_float((float)whole);
    if (target.format.encoding == encoding_integer) return whole & low_bits(target.format.bits);
  }
  if (from == TENON_BF16 && to == TENON_F32) return (uint32_t)code << 16;
  const struct Conversion conversion = {from, to, false, 1};
  if (hardware_converts(conversion)) return convert_in_hardware(conversion, code);
  if (is_narrow_float(source) && to == TENON_F32) {
    return widen_small_float(source.format, (uint32_t)code);
  }
#ifdef TENON_GENERIC
  return convert_rare_code(from, code, to);
#else
  if (!has_fast_path(source, target))
    return convert_code(source.format, code, target.format, false);
  const struct FastResult fast = convert_fast(source, (uint32_t)code, target);
  return fast.is_valid ? fast.code : convert_rare_code(from, code, to);
#endif
}

/// One lane of a packet of `dtype`, as a code of `type`.
TENON_FUNCTION uint64_t lane_as(const struct Packet* packet, int32_t dtype, int32_t lane,
                                int32_t type) {
  return converted(dtype, get_lane(packet, bits_of(dtype), lane).low, type);
}

/// Lanes must be set in rising order.
TENON_FUNCTION void set_lane_from(struct Packet* packet, int32_t dtype, int32_t lane, int32_t type,
                                  uint64_t code) {
  const struct Element element = {converted(type, code, dtype), 0};
  set_lane(packet, bits_of(dtype), lane, element);
}

TENON_BY_DTYPE uint64_t load_as(TENON_GLOBAL const uint8_t* memory, int32_t dtype, int64_t position,
                                int32_t type) {
  struct Packet packet;
  load_packet(memory, position, bits_of(dtype), 1, &packet);
  return lane_as(&packet, dtype, 0, type);
}

TENON_BY_DTYPE void store_from(TENON_GLOBAL uint8_t* memory, int32_t dtype, int64_t position,
                               int32_t type, uint64_t code) {
  struct Packet packet;
  set_lane_from(&packet, dtype, 0, type, code);
  store_packet(memory, position, bits_of(dtype), 1, &packet);
}
