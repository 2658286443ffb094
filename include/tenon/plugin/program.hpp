// Elementwise programs: what a backend runs for one op, or for a whole `tenon::fuse`.
#pragma once

#include <cstdint>

#include "tenon/plugin/dtype.hpp"

namespace tenon {

/// Arithmetic happens in one of four types: i32, i64, f32 or f64. This is the narrowest that holds
/// every value of `dtype`.
constexpr DType compute_type_of(DType dtype) {
  if (is_floating(dtype)) return dtype == DType::f64 ? DType::f64 : DType::f32;
  return bits_of(dtype) == 64 || dtype == DType::u32 ? DType::i64 : DType::i32;
}

/// Every opcode, as `X(name, value, arity, class, cost)`. The values are part of the ABI.
///
/// Integers wrap, and nothing traps. Each float instruction rounds by itself: a multiplication and
/// an addition are never contracted. docs/accuracy.md bounds the errors of the others.
#define TENON_OPCODES(X)                                                                          \
  X(load, 0, 0, move, cheap)     /* Input number `immediate`, converted as by a copy. */          \
  X(constant, 1, 0, move, cheap) /* The bits in `immediate`. */                                   \
  X(convert, 2, 1, move, cheap)  /* To `through` and then to `type`, each as by a copy. */        \
  X(negate, 3, 1, arithmetic, cheap)                                                              \
  X(absolute, 4, 1, arithmetic, cheap)                                                            \
  X(sqrt, 5, 1, floating, moderate)                                                               \
  X(exp, 6, 1, floating, moderate)                                                                \
  X(log, 7, 1, floating, moderate)                                                                \
  X(sin, 8, 1, floating, moderate)                                                                \
  X(cos, 9, 1, floating, moderate)                                                                \
  X(tanh, 10, 1, floating, moderate)                                                              \
  X(erf, 11, 1, floating, moderate)                                                               \
  X(divide, 12, 2, floating, moderate)                                                            \
  X(add, 13, 2, arithmetic, cheap)                                                                \
  X(subtract, 14, 2, arithmetic, cheap)                                                           \
  X(multiply, 15, 2, arithmetic, cheap)                                                           \
  X(floor_divide, 16, 2, arithmetic, slow) /* As Python's. An integer divided by 0 is 0. */       \
  X(remainder, 17, 2, arithmetic, slow)    /* With the divisor's sign. An integer % 0 is 0. */    \
  X(power, 18, 2, arithmetic, slow)        /* A negative power of an integer but 1 or -1 is 0. */ \
  X(minimum, 19, 2, arithmetic, cheap)     /* NaN if either is. */                                \
  X(maximum, 20, 2, arithmetic, cheap)                                                            \
  X(equal, 21, 2, comparison, cheap)                                                              \
  X(not_equal, 22, 2, comparison, cheap)                                                          \
  X(less, 23, 2, comparison, cheap)                                                               \
  X(less_equal, 24, 2, comparison, cheap)                                                         \
  X(select, 25, 3, arithmetic, cheap) /* The second where the first is not 0, else the third. */  \
  X(floor, 26, 1, floating, cheap)    /* This one and those below are new in ABI 1.1. */          \
  X(ceil, 27, 1, floating, cheap)                                                                 \
  X(round, 28, 1, floating, cheap) /* A half goes to the even neighbour. */                       \
  X(trunc, 29, 1, floating, cheap)                                                                \
  X(log1p, 30, 1, floating, moderate)                                                             \
  X(expm1, 31, 1, floating, moderate)                                                             \
  X(log2, 32, 1, floating, moderate)                                                              \
  X(exp2, 33, 1, floating, moderate)                                                              \
  X(atan2, 34, 2, floating, moderate)                                                             \
  X(copysign, 35, 2, floating, cheap)                                                             \
  X(fmod, 36, 2, arithmetic, slow) /* With the dividend's sign. An integer % 0 is 0. */           \
  X(bitwise_and, 37, 2, integer, cheap)                                                           \
  X(bitwise_or, 38, 2, integer, cheap)                                                            \
  X(bitwise_xor, 39, 2, integer, cheap)                                                           \
  X(shift_left, 40, 2, integer, cheap)  /* A negative or too large count shifts every bit out. */ \
  X(shift_right, 41, 2, integer, cheap) /* The same. It keeps the sign. */

#define TENON_ENUMERATOR(name, value, arity, kind, cost) name = (value),
enum class Opcode : std::int32_t { TENON_OPCODES(TENON_ENUMERATOR) };
#undef TENON_ENUMERATOR

enum class OpcodeClass {
  move,        ///< Brings a value into a type.
  arithmetic,  ///< Takes integers and floats.
  floating,    ///< Takes floats only.
  integer,     ///< Takes integers only.
  comparison,  ///< Gives 1 or 0, in the type of its arguments.
};

/// For schedulers: one vector instruction, a polynomial or a division, or a call for each element.
enum class OpcodeCost { cheap, moderate, slow };

struct OpcodeInfo {
  Opcode opcode;
  const char* name;
  int arity;
  OpcodeClass kind;
  OpcodeCost cost;
};

#define TENON_ROW(name, value, arity, kind, cost) \
  {Opcode::name, #name, arity, OpcodeClass::kind, OpcodeCost::cost},
inline constexpr OpcodeInfo opcode_table[] = {TENON_OPCODES(TENON_ROW)};
#undef TENON_ROW

inline constexpr int opcode_count = sizeof opcode_table / sizeof opcode_table[0];

/// False for a value from a newer runtime, which a backend must decline.
constexpr bool is_known(Opcode opcode) { return static_cast<std::uint32_t>(opcode) < opcode_count; }

/// `opcode` is known.
constexpr const OpcodeInfo& info_of(Opcode opcode) {
  return opcode_table[static_cast<int>(opcode)];
}
constexpr int arity_of(Opcode opcode) { return info_of(opcode).arity; }

static_assert(
    [] {
      int value = 0;
      for (const OpcodeInfo& row : opcode_table) {
        if (static_cast<int>(row.opcode) != value++) return false;
      }
      return true;
    }(),
    "a new opcode takes the next value, at the end of the table");

/// Makes one value for each element. Its arguments are earlier instructions, by position, and have
/// its own type, except that of `convert`.
struct Instruction {
  Opcode opcode;
  DType type;  ///< A compute type.
  std::int32_t arguments[3];
  DType through;  ///< A dtype in every instruction, though only `convert` uses it.
  std::uint64_t immediate;
};

inline constexpr int most_instructions = 256;
inline constexpr int most_program_inputs = 24;

}  // namespace tenon
