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

/// Integers wrap, and nothing traps. Each float instruction rounds by itself: a multiplication and
/// an addition are never contracted. docs/ops.md bounds the errors of the others.
enum class Opcode : std::int32_t {
  load = 0,      ///< Input number `immediate`, converted as by a copy.
  constant = 1,  ///< The bits in `immediate`.
  convert = 2,   ///< To `through` and from there to `type`, each as by a copy.

  negate = 3,
  absolute = 4,

  // Floats only.
  sqrt = 5,
  exp = 6,
  log = 7,
  sin = 8,
  cos = 9,
  tanh = 10,
  erf = 11,
  divide = 12,

  add = 13,
  subtract = 14,
  multiply = 15,
  floor_divide = 16,  ///< As Python's. An integer divided by 0 is 0.
  remainder = 17,     ///< With the divisor's sign. An integer divided by 0 leaves 0.
  power = 18,         ///< A negative power of an integer other than 1 or -1 is 0.
  minimum = 19,       ///< NaN if either is.
  maximum = 20,

  // 1 or 0, in the type of their arguments.
  equal = 21,
  not_equal = 22,
  less = 23,
  less_equal = 24,

  select = 25,  ///< The second argument where the first is not 0, and else the third.
};

inline constexpr int opcode_count = 26;

/// False for a value from a newer runtime, which a backend must decline.
constexpr bool is_known(Opcode opcode) { return static_cast<std::uint32_t>(opcode) < opcode_count; }

constexpr int arity_of(Opcode opcode) {
  if (opcode < Opcode::convert) return 0;
  if (opcode < Opcode::divide) return 1;
  return opcode < Opcode::select ? 2 : 3;
}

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
