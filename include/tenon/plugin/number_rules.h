// The conversion rules for one value, in integer arithmetic, so that no floating-point mode can
// change a bit. Written in the subset of C that C++, CUDA and OpenCL share; the includer defines
// TENON_RULE (the function qualifier), the fixed-width integers and leading_zeros(uint64_t).
#ifndef TENON_PLUGIN_NUMBER_RULES_H
#define TENON_PLUGIN_NUMBER_RULES_H

enum Encoding { encoding_bool, encoding_integer, encoding_float, encoding_power_of_two };

/// How a real number is stored. Codes are the stored bits, read as an unsigned integer.
struct NumberFormat {
  int32_t encoding;
  int32_t bits;
  int32_t mantissa_bits;
  int32_t bias;
  uint64_t max_code;  ///< Of the largest finite value. Infinity, if any, is the next code.
  uint64_t nan_code;  ///< What NaN becomes.
  bool is_signed;
  bool has_infinity;
  bool has_negative_zero;  ///< A float without one uses that code for NaN.
};

/// Any value of any format, exactly: significand * 2^exponent.
struct Number {
  uint64_t significand;
  int32_t exponent;
  bool negative;
  bool infinite;
  bool nan;
};

TENON_RULE uint64_t low_bits(int32_t count) { return ~(uint64_t)0 >> (64 - count); }

TENON_RULE uint64_t sign_bit(struct NumberFormat format) {
  return format.is_signed ? (uint64_t)1 << (format.bits - 1) : 0;
}

TENON_RULE int32_t floor_log2(struct Number number) {
  return 63 - leading_zeros(number.significand) + number.exponent;
}

TENON_RULE struct Number decode_number(struct NumberFormat format, uint64_t code) {
  struct Number number = {0, 0, (code & sign_bit(format)) != 0, false, false};
  if (format.encoding == encoding_bool) {
    number.significand = code != 0 ? 1 : 0;
  } else if (format.encoding == encoding_integer) {
    number.significand = number.negative ? (0 - code) & low_bits(format.bits) : code;
  } else if (format.encoding == encoding_power_of_two) {
    number.significand = 1;
    number.exponent = (int32_t)code - format.bias;
    number.nan = code == format.nan_code;
  } else {
    const uint64_t magnitude = code & ~sign_bit(format);
    // NOLINTNEXTLINE(modernize-use-auto): this is also C.
    const int32_t biased = (int32_t)(magnitude >> format.mantissa_bits);
    number.significand = magnitude & low_bits(format.mantissa_bits);
    if (biased != 0) number.significand |= (uint64_t)1 << format.mantissa_bits;
    number.exponent = (biased != 0 ? biased : 1) - format.bias - format.mantissa_bits;
    number.infinite = format.has_infinity && magnitude == format.max_code + 1;
    number.nan = format.has_negative_zero ? magnitude > format.max_code && !number.infinite
                                          : code == format.nan_code;
  }
  return number;
}

/// value / 2^shift, to nearest, ties to even.
TENON_RULE uint64_t shift_rounding(uint64_t value, int32_t shift) {
  if (shift <= 0) return value << -shift;
  if (shift > 64) return 0;
  const uint64_t kept = shift == 64 ? 0 : value >> shift;
  const uint64_t dropped = value & low_bits(shift);
  const uint64_t tie = (uint64_t)1 << (shift - 1);
  return kept + (dropped > tie || (dropped == tie && (kept & 1) != 0) ? 1 : 0);
}

TENON_RULE uint64_t encode_float(struct NumberFormat format, struct Number number, bool clamp) {
  if (number.nan) return format.nan_code;
  uint64_t code = 0;
  if (number.significand != 0) {
    const int32_t lowest = 1 - format.bias;
    const int32_t scale = floor_log2(number) > lowest ? floor_log2(number) : lowest;
    // The leading one, and any carry of the rounding, step into the exponent field.
    code = ((uint64_t)(scale - lowest) << format.mantissa_bits) +
           shift_rounding(number.significand, scale - format.mantissa_bits - number.exponent);
  }
  if (number.infinite || code > format.max_code) {
    code = format.max_code + (format.has_infinity && !clamp ? 1 : 0);
  }
  const bool keeps_sign = number.negative && (code != 0 || format.has_negative_zero);
  return keeps_sign ? code | sign_bit(format) : code;
}

TENON_RULE uint64_t encode_power_of_two(struct NumberFormat format, struct Number number) {
  if (number.nan || (number.negative && number.significand != 0)) return format.nan_code;
  if (number.infinite) return format.max_code;
  if (number.significand == 0) return 0;
  const int32_t up = (int32_t)((number.significand << leading_zeros(number.significand)) >> 62) & 1;
  const int32_t biased = floor_log2(number) + up + format.bias;
  if (biased < 0) return 0;
  return (uint64_t)biased > format.max_code ? format.max_code : (uint64_t)biased;
}

TENON_RULE uint64_t encode_integer(struct NumberFormat format, struct Number number, bool clamp) {
  if (number.nan || number.significand == 0) return 0;
  uint64_t magnitude = 0;
  if (number.infinite || floor_log2(number) > 63) {
    magnitude = ~(uint64_t)0;
  } else if (number.exponent >= 0) {
    magnitude = number.significand << number.exponent;
  } else if (number.exponent > -64) {
    magnitude = number.significand >> -number.exponent;
  }
  const uint64_t largest = number.negative ? sign_bit(format) : format.max_code;
  if (clamp && magnitude > largest) magnitude = largest;
  return (number.negative ? 0 - magnitude : magnitude) & low_bits(format.bits);
}

/// With `clamp`, a value that is too large becomes the largest finite one in every format.
TENON_RULE uint64_t convert_code(struct NumberFormat from, uint64_t code, struct NumberFormat to,
                                 bool clamp) {
  const struct Number number = decode_number(from, code);
  if (to.encoding == encoding_float) return encode_float(to, number, clamp);
  if (to.encoding == encoding_power_of_two) return encode_power_of_two(to, number);
  if (to.encoding == encoding_bool) return number.nan || number.significand != 0 ? 1 : 0;
  return encode_integer(to, number, clamp || from.encoding != encoding_integer);
}

#endif
