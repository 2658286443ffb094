// Runs one instruction of an elementwise program, on codes. Where the opcode and the type are
// constants, only the arithmetic itself is left.

TENON_FUNCTION uint64_t divide_integers(int64_t a, int64_t b, bool gives_rest) {
  if (b == 0) return 0;
  if (b == -1) return gives_rest ? 0 : 0 - (uint64_t)a;  // The lowest value over -1 may trap.
  const int64_t whole = a / b;
  const int64_t rest = a - whole * b;
  const bool is_over = rest != 0 && (rest < 0) != (b < 0);
  return gives_rest ? rest + (is_over ? b : 0) : whole - (is_over ? 1 : 0);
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

TENON_FUNCTION uint64_t operate_on_integers(int32_t opcode, int64_t a, int64_t b, int64_t c) {
  switch (opcode) {
    case opcode_negate: return 0 - (uint64_t)a;
    case opcode_absolute: return a < 0 ? 0 - (uint64_t)a : (uint64_t)a;
    case opcode_add: return (uint64_t)a + (uint64_t)b;
    case opcode_subtract: return (uint64_t)a - (uint64_t)b;
    case opcode_multiply: return (uint64_t)a * (uint64_t)b;
    case opcode_floor_divide:
    case opcode_remainder: return divide_integers(a, b, opcode == opcode_remainder);
    case opcode_power: return raise_integer(a, b);
    case opcode_minimum: return a < b ? a : b;
    case opcode_maximum: return a > b ? a : b;
    case opcode_equal: return a == b ? 1 : 0;
    case opcode_not_equal: return a != b ? 1 : 0;
    case opcode_less: return a < b ? 1 : 0;
    case opcode_less_equal: return a <= b ? 1 : 0;
    default: return a != 0 ? b : c;
  }
}

/// Any opcode but a load, a constant or a conversion.
TENON_FUNCTION uint64_t operate(int32_t opcode, int32_t type, uint64_t a, uint64_t b, uint64_t c) {
  if (type == TENON_F32) {
    return bits_of_float(operate_f32(opcode, float_of_bits((uint32_t)a), float_of_bits((uint32_t)b),
                                     float_of_bits((uint32_t)c)));
  }
#if TENON_USES_F64
  if (type == TENON_F64) {
    return bits_of_double(
        operate_f64(opcode, double_of_bits(a), double_of_bits(b), double_of_bits(c)));
  }
#endif
  return operate_on_integers(opcode, integer_of(type, a), integer_of(type, b),
                             integer_of(type, c)) &
         low_bits(bits_of(type));
}

TENON_FUNCTION uint64_t convert_through(int32_t from, uint64_t code, int32_t through, int32_t to) {
  return converted(through, converted(from, code, through), to);
}

TENON_FUNCTION int64_t map_position(const struct MapArguments* job, int32_t rank, int32_t lanes,
                                    int32_t operand, uint32_t item) {
  return job->offsets[operand] +
         distance_to(&job->axes, rank, lanes, job->strides + operand * rank, item);
}
