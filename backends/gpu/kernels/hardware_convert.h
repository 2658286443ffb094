// Conversions through f32 by the device's own instructions, for the pairs where those give the bits
// of number_rules.h. Widening is exact, so there is one rounding. Any device truncates to
// integers. A prelude that has more defines
//
//   TENON_CONVERTS_F16    with widen_f16 and narrow_to_f16
//   TENON_CONVERTS_BF16   with narrow_to_bf16
//   TENON_CONVERTS_F8     with widen_e4m3, saturate_to_e4m3 and saturate_to_e5m2
//   TENON_CONVERTS_F64    if a cast from `double` to `float` rounds to nearest even, subnormals too
#pragma once

#include "dtypes.h"

TENON_FUNCTION bool hardware_converts(struct Conversion conversion) {
  const struct NumberFormat to = dtypes[conversion.to].format;
  bool widens = conversion.from == TENON_F32 || conversion.from == TENON_BF16;
  bool narrows = to.encoding == encoding_integer && to.bits <= 32;
#ifdef TENON_CONVERTS_F16
  widens |= conversion.from == TENON_F16 || conversion.from == TENON_F8_E5M2;
  narrows |= !conversion.clamp && (conversion.to == TENON_F32 || conversion.to == TENON_F16);
#endif
#ifdef TENON_CONVERTS_BF16
  narrows |= !conversion.clamp && conversion.to == TENON_BF16;
#endif
#ifdef TENON_CONVERTS_F8
  widens |= conversion.from == TENON_F8_E4M3;
  narrows |= conversion.to == TENON_F8_E4M3 || conversion.to == TENON_F8_E5M2;
#endif
#ifdef TENON_CONVERTS_F64
  if (conversion.from == TENON_F64) return conversion.to == TENON_F32 && !conversion.clamp;
#endif
  return widens && narrows;
}

TENON_FUNCTION float widen(int32_t dtype, uint32_t code) {
#ifdef TENON_CONVERTS_F16
  if (dtype == TENON_F16) return widen_f16(code);
  if (dtype == TENON_F8_E5M2) return widen_f16(code << 8);
#endif
#ifdef TENON_CONVERTS_F8
  if (dtype == TENON_F8_E4M3) return widen_e4m3(code);
#endif
  return float_of_bits(dtype == TENON_BF16 ? code << 16 : code);
}

/// The cast only meets values that are in range, since APIs differ about the rest.
TENON_FUNCTION uint32_t truncate_to(struct NumberFormat format, float value) {
  const bool is_nan = (bits_of_float(value) & 0x7FFFFFFFU) > 0x7F800000U;
  const float least = -(float)(uint32_t)sign_bit(format);
  const float above = (float)(uint32_t)(format.max_code / 2 + 1) * 2;
  const float raised = value > least ? value : least;
  const float inside = is_nan || value >= above ? 0 : raised;
  const uint32_t code = format.is_signed ? (uint32_t)(int32_t)inside : (uint32_t)inside;
  return !is_nan && value >= above ? (uint32_t)format.max_code
                                   : code & (uint32_t)low_bits(format.bits);
}

TENON_FUNCTION uint32_t convert_in_hardware(struct Conversion conversion, uint64_t code) {
#ifdef TENON_CONVERTS_F64
  if (conversion.from == TENON_F64) {
    const float rounded = (float)double_of_bits(code);
    return rounded == rounded ? bits_of_float(rounded)
                              : (uint32_t)dtypes[TENON_F32].format.nan_code;
  }
#endif
  const float value = widen(conversion.from, (uint32_t)code);
  const struct NumberFormat to = dtypes[conversion.to].format;
  if (to.encoding == encoding_integer) return truncate_to(to, value);
#ifdef TENON_CONVERTS_F16
  if (conversion.to == TENON_F16) return narrow_to_f16(value);
#endif
#ifdef TENON_CONVERTS_BF16
  if (conversion.to == TENON_BF16) return narrow_to_bf16(value);
#endif
#ifdef TENON_CONVERTS_F8
  if (conversion.to == TENON_F8_E4M3) return saturate_to_e4m3(value);
  if (conversion.to == TENON_F8_E5M2) {
    // From halfway past the largest finite value, the rules give the next code, which is infinity.
    const bool overflows = !conversion.clamp && (value >= 61440.0F || value <= -61440.0F);
    return saturate_to_e5m2(value) + (overflows ? 1 : 0);
  }
#endif
  return bits_of_float(value);
}
