// The parts of math.h that are the same for every precision.

/// The bits of 2 / pi, from the 64th before the point.
TENON_TABLE uint64_t math_two_over_pi[] = {0,
                                           0xA2F9836E4E441529UL,
                                           0xFC2757D1F534DDC0UL,
                                           0xDB6295993C439041UL,
                                           0xFE5163ABDEBBC561UL,
                                           0xB7246E3A424DD2E0UL,
                                           0x06492EEA09D1921CUL,
                                           0xFE1DEB1CB129A73EUL,
                                           0xE88235F52EBB4484UL,
                                           0xE99C7026B45F7E41UL,
                                           0x3991D639835339F4UL,
                                           0x9C845F8BBDF9283BUL,
                                           0x1FF897FFDE05980FUL,
                                           0xEF2F118B5A0A6D1FUL,
                                           0x6D367ECF27CB09B7UL,
                                           0x4F463F669E5FEA2DUL,
                                           0x7527BAC7EBE5F17BUL,
                                           0x3D0739F78A5292EAUL,
                                           0x6BFB5FB11F8D5D08UL,
                                           0x56033046FC7B6BABUL,
                                           0xF0CFBC209AF4361DUL};

/// 64 of them.
TENON_FUNCTION uint64_t math_window(uint32_t first) {
  const uint32_t shift = first % 64;
  return math_two_over_pi[first / 64] << shift |
         math_two_over_pi[first / 64 + 1] >> 1 >> (63 - shift);
}

/// The high half of `significand * b`, for a significand of at most 53 bits.
TENON_FUNCTION uint64_t math_high_half(uint64_t significand, uint64_t b) {
  const uint64_t top = significand >> 32;
  const uint64_t bottom = (uint32_t)significand;
  const uint64_t rest = top * (uint32_t)b + (bottom * (uint32_t)b >> 32);
  const uint64_t cross = bottom * (b >> 32);
  return top * (b >> 32) + (cross >> 32) + ((rest + (uint32_t)cross) >> 32);
}

/// A positive number, exactly: significand * 2^exponent.
struct MathParts {
  uint64_t significand;
  int32_t exponent;
};

/// Quarter turns modulo 4, in units of 2^-62 and 2^-126.
struct MathTurns {
  uint64_t high;
  uint64_t low;
};

/// Payne and Hanek's reduction, of at least 0.5 radians. It skips the bits that give whole turns.
TENON_FUNCTION struct MathTurns math_quarter_turns(struct MathParts angle) {
  const uint32_t first = angle.exponent + 62;
  const uint64_t middle = math_window(first + 64);
  const uint64_t carried = math_high_half(angle.significand, math_window(first + 128));
  const uint64_t low = angle.significand * middle + carried;
  const struct MathTurns turns = {angle.significand * math_window(first) +
                                      math_high_half(angle.significand, middle) + (low < carried),
                                  low};
  return turns;
}

#define MATH_PI 3.141592653589793
#define MATH_LOG2_E 1.4426950408889634
/// The logarithm of 2, in a short part whose products with exponents are exact, and the rest.
#define MATH_LN2_HIGH 0x1.62E4p-1
#define MATH_LN2_LOW 1.4286068203094173e-6
