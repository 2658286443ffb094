// Arithmetic that emits instructions, and the functions that are written in it.
#pragma once

#include <optional>

#include "ops/program_builder.hpp"

namespace tenon::detail {

/// A value of the program that is being built, or a number that takes the type of the value beside
/// it. A comparison gives 1 or 0.
class Formula {
 public:
  Formula(ProgramBuilder& builder, ProgramBuilder::Register value)
      : builder_(&builder), value_(value) {}
  Formula(double number) : number_(number) {}

  /// One of `a` and `b` is not a number.
  static Formula of(Opcode opcode, Formula a, Formula b = 0, Formula c = 0);

  int index() const { return value_.index; }
  bool is_float() const { return is_floating(builder_->type_of(value_)); }

  /// Its value, if it is a constant of the program.
  std::optional<double> constant() const;

  friend Formula operator-(Formula a) { return of(Opcode::negate, a); }
  friend Formula operator+(Formula a, Formula b) { return of(Opcode::add, a, b); }
  friend Formula operator-(Formula a, Formula b) { return of(Opcode::subtract, a, b); }
  friend Formula operator*(Formula a, Formula b) { return of(Opcode::multiply, a, b); }
  friend Formula operator/(Formula a, Formula b) { return of(Opcode::divide, a, b); }
  friend Formula operator<(Formula a, Formula b) { return of(Opcode::less, a, b); }
  friend Formula abs(Formula a) { return of(Opcode::absolute, a); }

 private:
  ProgramBuilder* builder_ = nullptr;
  ProgramBuilder::Register value_{};
  double number_ = 0;
};

namespace formulas {
#define TENON_DECLARE_1(name) Formula name(Formula x);
#define TENON_DECLARE_2(name) Formula name(Formula x, Formula alpha);
#define TENON_DECLARE_3(name) Formula name(Formula x, Formula beta, Formula threshold);
#define TENON_DECLARE(name, arity) TENON_DECLARE_##arity(name)
TENON_FORMULA_OPS(TENON_DECLARE)
#undef TENON_DECLARE
#undef TENON_DECLARE_1
#undef TENON_DECLARE_2
#undef TENON_DECLARE_3
}  // namespace formulas

}  // namespace tenon::detail
