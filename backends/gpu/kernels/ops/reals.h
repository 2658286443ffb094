// The opcodes for floats. The host includes this once for each type, with `Real` and TENON_OF_REAL,
// which adds the type to a name.

TENON_FUNCTION Real TENON_OF_REAL(divide_down)(Real a, Real b, bool gives_rest) {
  const Real rest = fmod(a, b);
  const bool is_over = b != 0 && rest != 0 && (rest < 0) != (b < 0);
  if (gives_rest) return is_over ? rest + b : rest;
  if (b == 0) return a / b;
  // `a - rest` is a multiple of `b`, so their quotient is an integer but for its rounding.
  const Real whole = round((a - rest) / b) - (Real)(is_over ? 1 : 0);
  return whole != 0 ? whole : copysign((Real)0, a / b);
}

TENON_FUNCTION Real TENON_OF_REAL(operate)(int32_t opcode, Real a, Real b, Real c) {
  switch (opcode) {
    case opcode_negate: return -a;
    case opcode_absolute: return fabs(a);
    case opcode_sqrt: return sqrt(a);
    case opcode_exp: return exp(a);
    case opcode_log: return log(a);
    case opcode_sin: return sin(a);
    case opcode_cos: return cos(a);
    case opcode_tanh: return tanh(a);
    case opcode_erf: return erf(a);
    case opcode_divide: return a / b;
    case opcode_add: return a + b;
    case opcode_subtract: return a - b;
    case opcode_multiply: return a * b;
    case opcode_floor_divide:
    case opcode_remainder: return TENON_OF_REAL(divide_down)(a, b, opcode == opcode_remainder);
    case opcode_power: return pow(a, b);
    case opcode_minimum: return a != a || a < b ? a : b;
    case opcode_maximum: return a != a || a > b ? a : b;
    case opcode_equal: return a == b ? 1 : 0;
    case opcode_not_equal: return a != b ? 1 : 0;
    case opcode_less: return a < b ? 1 : 0;
    case opcode_less_equal: return a <= b ? 1 : 0;
    default: return a != 0 ? b : c;
  }
}

#undef Real
#undef TENON_OF_REAL
