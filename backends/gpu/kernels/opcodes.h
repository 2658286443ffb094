// Runs one instruction of an elementwise program, on codes. Where the opcode and the type are
// constants, only the arithmetic itself is left.
#pragma once

#include "codes.h"
#include "indexing.h"

// Each opcode of plugin/program.hpp, as TENON_RULES(for floats, for integers) of the arguments a, b
// and c. The host makes TENON_OPCODE_CASES of these, and fails to build if one is missing.
#define TENON_OPCODE_load(Real) break
#define TENON_OPCODE_constant(Real) break
#define TENON_OPCODE_convert(Real) break
#define TENON_OPCODE_negate(Real) TENON_RULES(-a, 0 - (uint64_t)a)
#define TENON_OPCODE_absolute(Real) TENON_RULES(fabs(a), a < 0 ? 0 - (uint64_t)a : (uint64_t)a)
#define TENON_OPCODE_sqrt(Real) TENON_RULES(sqrt(a), 0)
#define TENON_OPCODE_exp(Real) TENON_RULES(exp(a), 0)
#define TENON_OPCODE_log(Real) TENON_RULES(log(a), 0)
#define TENON_OPCODE_sin(Real) TENON_RULES(sin(a), 0)
#define TENON_OPCODE_cos(Real) TENON_RULES(cos(a), 0)
#define TENON_OPCODE_tanh(Real) TENON_RULES(tanh(a), 0)
#define TENON_OPCODE_erf(Real) TENON_RULES(erf(a), 0)
#define TENON_OPCODE_divide(Real) TENON_RULES(a / b, 0)
#define TENON_OPCODE_add(Real) TENON_RULES(a + b, (uint64_t)a + (uint64_t)b)
#define TENON_OPCODE_subtract(Real) TENON_RULES(a - b, (uint64_t)a - (uint64_t)b)
#define TENON_OPCODE_multiply(Real) TENON_RULES((a) * (b), (uint64_t)(a) * (uint64_t)(b))
#define TENON_OPCODE_floor_divide(Real) \
  TENON_RULES(divide_##Real(a, b, false), divide_integers(a, b, false))
#define TENON_OPCODE_remainder(Real) \
  TENON_RULES(divide_##Real(a, b, true), divide_integers(a, b, true))
#define TENON_OPCODE_power(Real) TENON_RULES(pow(a, b), raise_integer(a, b))
#define TENON_OPCODE_minimum(Real) TENON_RULES(a != a || a < b ? a : b, a < b ? a : b)
#define TENON_OPCODE_maximum(Real) TENON_RULES(a != a || a > b ? a : b, a > b ? a : b)
#define TENON_OPCODE_equal(Real) TENON_RULES(a == b, a == b)
#define TENON_OPCODE_not_equal(Real) TENON_RULES(a != b, a != b)
#define TENON_OPCODE_less(Real) TENON_RULES(a < b, a < b)
#define TENON_OPCODE_less_equal(Real) TENON_RULES(a <= b, a <= b)
#define TENON_OPCODE_select(Real) TENON_RULES(a != 0 ? b : c, a != 0 ? b : c)
#define TENON_OPCODE_floor(Real) TENON_RULES(floor(a), 0)
#define TENON_OPCODE_ceil(Real) TENON_RULES(ceil(a), 0)
#define TENON_OPCODE_round(Real) TENON_RULES(rint(a), 0)
#define TENON_OPCODE_trunc(Real) TENON_RULES(trunc(a), 0)
#define TENON_OPCODE_log1p(Real) TENON_RULES(log1p(a), 0)
#define TENON_OPCODE_expm1(Real) TENON_RULES(expm1(a), 0)
#define TENON_OPCODE_log2(Real) TENON_RULES(log2(a), 0)
#define TENON_OPCODE_exp2(Real) TENON_RULES(exp2(a), 0)
#define TENON_OPCODE_atan2(Real) TENON_RULES(atan2(a, b), 0)
#define TENON_OPCODE_copysign(Real) TENON_RULES(copysign(a, b), 0)
#define TENON_OPCODE_fmod(Real) TENON_RULES(fmod(a, b), b == 0 || b == -1 ? 0 : a - a / b * b)
#define TENON_OPCODE_bitwise_and(Real) TENON_RULES(0, (a) & (b))
#define TENON_OPCODE_bitwise_or(Real) TENON_RULES(0, a | b)
#define TENON_OPCODE_bitwise_xor(Real) TENON_RULES(0, a ^ b)
#define TENON_OPCODE_shift_left(Real) \
  TENON_RULES(0, (uint64_t)b < 64 ? (uint64_t)a << (int32_t)b : 0)
#define TENON_OPCODE_shift_right(Real) TENON_RULES(0, a >> ((uint64_t)b < 64 ? (int32_t)b : 63))

TENON_FUNCTION uint64_t divide_integers(int64_t a, int64_t b, bool gives_remainder) {
  if (b == 0) return 0;
  if (b == -1) return gives_remainder ? 0 : 0 - (uint64_t)a;  // The lowest value over -1 may trap.
  const int64_t whole = a / b;
  const int64_t rest = a - whole * b;
  const bool is_over = rest != 0 && (rest < 0) != (b < 0);
  return gives_remainder ? rest + (is_over ? b : 0) : whole - (is_over ? 1 : 0);
}

TENON_FUNCTION uint64_t raise_integer(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  uint64_t factor = base;
  for (uint64_t rest = exponent < 0 ? exponent & 1 : exponent; rest != 0; rest >>= 1) {
    if ((rest & 1) != 0) result *= factor;
    factor *= factor;
  }
  return result;
}

#define TENON_RULES(for_floats, for_integers) return for_integers
TENON_FUNCTION uint64_t operate_on_integers(int32_t opcode, int64_t a, int64_t b, int64_t c) {
  switch (opcode) { TENON_OPCODE_CASES(int64_t) }
  return 0;
}
#undef TENON_RULES

#define TENON_RULES(for_floats, for_integers) return for_floats
#define TENON_DEFINE_FLOAT_OPCODES(Real)                                                     \
  TENON_FUNCTION Real divide_##Real(Real a, Real b, bool gives_remainder) {                  \
    const Real rest = fmod(a, b);                                                            \
    const bool is_over = b != 0 && rest != 0 && (rest < 0) != (b < 0);                       \
    if (gives_remainder) return is_over ? rest + b : rest;                                   \
    if (b == 0) return a / b;                                                                \
    /* `a - rest` is a multiple of `b`, so their quotient is an integer but for rounding. */ \
    const Real whole = round((a - rest) / b) - (Real)(is_over ? 1 : 0);                      \
    return whole != 0 ? whole : copysign((Real)0, a / b);                                    \
  }                                                                                          \
  TENON_FUNCTION Real operate_on_##Real(int32_t opcode, Real a, Real b, Real c) {            \
    switch (opcode) { TENON_OPCODE_CASES(Real) }                                             \
    return 0;                                                                                \
  }
TENON_DEFINE_FLOAT_OPCODES(float)
#if TENON_USES_F64
TENON_DEFINE_FLOAT_OPCODES(double)
#endif

/// Any opcode but a load, a constant or a conversion.
TENON_FUNCTION uint64_t operate(int32_t opcode, int32_t type, uint64_t a, uint64_t b, uint64_t c) {
  if (type == TENON_F32) {
    return bits_of_float(operate_on_float(opcode, float_of_bits((uint32_t)a),
                                          float_of_bits((uint32_t)b), float_of_bits((uint32_t)c)));
  }
#if TENON_USES_F64
  if (type == TENON_F64) {
    return bits_of_double(
        operate_on_double(opcode, double_of_bits(a), double_of_bits(b), double_of_bits(c)));
  }
#endif
  return operate_on_integers(opcode, integer_of(type, a), integer_of(type, b),
                             integer_of(type, c)) &
         low_bits(bits_of(type));
}

TENON_FUNCTION uint64_t convert_through(int32_t from, uint64_t code, int32_t through, int32_t to) {
  return converted(through, converted(from, code, through), to);
}

TENON_FUNCTION int64_t map_position(TENON_IN_ARGUMENTS const struct MapArguments* job, int32_t rank,
                                    int32_t lanes, int32_t operand, uint32_t item) {
  return job->offsets[operand] +
         distance_to(job->axes.divisors, rank, lanes, job->strides + operand * rank, item);
}
