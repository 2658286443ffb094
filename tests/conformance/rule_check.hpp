// Holds elementwise ops to formulas, on special values and drawn ones.
#pragma once

#include <span>

#include "conformance/op_check.hpp"
#include "tenon/ops.hpp"

namespace tenon::test::op {

/// The error may be `epsilons` times the result, or with `of_argument`, times the argument.
struct Rule {
  const char* name;
  Value (*apply)(const Value&, const Value&);
  Real (*reference)(Real, Real);
  int epsilons = 0;
  bool of_argument = false;
};

// A rule for the op `name`, whose formula is of `a` and `b`.
// clang-format off
#define TENON_UNARY(name, formula, ...)                           \
  {#name, [](const Value& x, const Value& /*y*/) { return name(x); }, \
   [](Real a, Real /*b*/) -> Real { return formula; }, __VA_ARGS__}
#define TENON_BINARY(name, formula, ...)                             \
  {#name, [](const Value& x, const Value& y) { return name(x, y); }, \
   [](Real a, Real b) -> Real { return formula; }, __VA_ARGS__}
// clang-format on

/// One program for all the rules: row `i` of the result shows rule `i`.
void check_rules(std::span<const Rule> rules, DType dtype, Random& random,
                 bool has_signed_zeros = false);

}  // namespace tenon::test::op
