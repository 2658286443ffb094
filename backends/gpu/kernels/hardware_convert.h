// Conversions through f32 by the device's own instructions, for the pairs where those give the bits
// of number_rules.h. Widening is exact, so there is one rounding. A prelude that has them defines
//
//   TENON_CONVERTS_F16    with widen_f16 and narrow_to_f16
//   TENON_CONVERTS_BF16   with narrow_to_bf16
//   TENON_CONVERTS_F8     with widen_e4m3, saturate_to_e4m3 and saturate_to_e5m2
#pragma once

#include "dtypes.h"

#ifdef TENON_CONVERTS_F16

TENON_FUNCTION bool hardware_converts(struct Conversion conversion) {
  bool widens = conversion.from == TENON_F32 || conversion.from == TENON_F16 ||
                conversion.from == TENON_BF16 || conversion.from == TENON_F8_E5M2;
  bool narrows = !conversion.clamp && (conversion.to == TENON_F32 || conversion.to == TENON_F16);
#ifdef TENON_CONVERTS_BF16
  narrows |= !conversion.clamp && conversion.to == TENON_BF16;
#endif
#ifdef TENON_CONVERTS_F8
  widens |= conversion.from == TENON_F8_E4M3;
  narrows |= conversion.to == TENON_F8_E4M3 || conversion.to == TENON_F8_E5M2;
#endif
  return widens && narrows;
}

TENON_FUNCTION float widen(int32_t dtype, uint32_t code) {
  if (dtype == TENON_F16) return widen_f16(code);
  if (dtype == TENON_F8_E5M2) return widen_f16(code << 8);
#ifdef TENON_CONVERTS_F8
  if (dtype == TENON_F8_E4M3) return widen_e4m3(code);
#endif
  return float_of_bits(dtype == TENON_BF16 ? code << 16 : code);
}

TENON_FUNCTION uint32_t convert_in_hardware(struct Conversion conversion, uint32_t code) {
  const float value = widen(conversion.from, code);
  if (conversion.to == TENON_F16) return narrow_to_f16(value);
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

#else

TENON_FUNCTION bool hardware_converts(struct Conversion conversion) { return false; }
TENON_FUNCTION uint32_t convert_in_hardware(struct Conversion conversion, uint32_t code) {
  return code;
}

#endif
