// A fast path around number_rules.h's decoding and encoding, with no branch and in 32 bits. A value
// that is zero, or normal in both formats, needs only a new exponent bias and the rules' rounding.
#pragma once

#include "dtypes.h"

struct FastResult {
  uint32_t code;
  bool is_valid;
};

TENON_FUNCTION bool is_narrow_float(struct DType dtype) {
  return dtype.parts == 1 && dtype.format.encoding == encoding_float && dtype.format.bits <= 32;
}

/// Each of its values is exactly a normal f32, or zero, in any floating-point mode.
TENON_FUNCTION bool is_narrow_integer(struct DType dtype) {
  return dtype.format.encoding == encoding_integer && dtype.format.bits <= 16;
}

TENON_FUNCTION bool has_fast_path(struct DType from, struct DType to) {
  return (is_narrow_float(from) || is_narrow_integer(from)) && is_narrow_float(to);
}

TENON_FUNCTION struct FastResult rebias(struct NumberFormat from, uint32_t code,
                                        struct NumberFormat to) {
  const int32_t shift = from.mantissa_bits - to.mantissa_bits;
  const int64_t unit = (int64_t)1 << from.mantissa_bits;
  const int64_t offset = (from.bias - to.bias) * unit;
  const int64_t top = (int64_t)(shift > 0 ? to.max_code << shift : to.max_code >> -shift) + offset;
  const uint32_t lowest = (uint32_t)(offset > 0 ? offset + unit : unit);
  const uint32_t highest = (uint32_t)(top < (int64_t)from.max_code ? top : (int64_t)from.max_code);

  const uint32_t sign = (code >> (from.bits - 1)) << (to.bits - 1);
  const uint32_t magnitude = code & ((uint32_t)sign_bit(from) - 1);
  const uint32_t rounded = (uint32_t)shift_rounding(magnitude - (uint32_t)offset, shift);
  const bool is_zero = (from.has_negative_zero && to.has_negative_zero ? magnitude : code) == 0;
  const bool is_normal = magnitude - lowest <= highest - lowest;
  const struct FastResult result = {sign | (is_normal ? rounded : 0), (is_normal | is_zero) != 0};
  return result;
}

TENON_FUNCTION struct FastResult convert_fast(struct DType from, uint32_t code, struct DType to) {
  if (is_narrow_float(from)) return rebias(from.format, code, to.format);
  const int32_t sign = (int32_t)sign_bit(from.format);
  const uint32_t exact = bits_of_float((float)(((int32_t)code ^ sign) - sign));
  return rebias(dtypes[TENON_F32].format, exact, to.format);
}
