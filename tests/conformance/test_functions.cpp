// Rounding, the functions beyond the basic ones, activations and bitwise ops.
#include <algorithm>
#include <cmath>

#include "conformance/rule_check.hpp"
#include "support/catch.hpp"

namespace tenon::test::op::functions {
namespace {

using V = const Value&;

std::int64_t integer(Real value) { return static_cast<std::int64_t>(value); }
Real bounded(Real value, Real low, Real high) { return std::min(std::max(value, low), high); }
Real exponential_unit(Real a, Real alpha) { return a > 0 ? a : alpha * std::expm1(a); }
bool is_shift(Real count) { return count >= 0 && count < 64; }

/// These keep the sign of a zero.
const Rule exact_rules[] = {
    TENON_UNARY(floor, std::floor(a), 0),
    TENON_UNARY(ceil, std::ceil(a), 0),
    TENON_UNARY(round, std::nearbyint(a), 0),
    TENON_UNARY(trunc, std::trunc(a), 0),
    {"round of halves", [](V x, V /*y*/) { return round(trunc(x) * 0.5); },
     [](Real a, Real /*b*/) { return std::nearbyint(std::trunc(a) / 2); }},
    TENON_BINARY(fmod, std::fmod(a, b), 0),
    {"copysign", [](V x, V y) { return copysign(x, where(isnan(y), 1, y)); },
     [](Real a, Real b) { return std::copysign(a, std::isnan(b) ? 1 : b); }},
};

/// For integers too.
const Rule choices[] = {
    TENON_UNARY(sign,
                a > 0   ? 1
                : a < 0 ? -1
                        : 0,
                0),
    TENON_UNARY(isnan, std::isnan(a) ? 1 : 0, 0),
    TENON_UNARY(isinf, std::isinf(a) ? 1 : 0, 0),
    TENON_UNARY(isfinite, std::isfinite(a) ? 1 : 0, 0),
    {"clamp from below", [](V x, V /*y*/) { return clamp(x, 2, std::nullopt); },
     [](Real a, Real /*b*/) { return a < 2 ? 2 : a; }},
    {"clamp from above", [](V x, V /*y*/) { return clamp(x, std::nullopt, 2); },
     [](Real a, Real /*b*/) { return a > 2 ? 2 : a; }},
    {"masked_fill", [](V x, V y) { return masked_fill(x, y > 1, 3); },
     [](Real a, Real b) { return b > 1 ? 3 : a; }},
};

const Rule real_functions[] = {
    TENON_UNARY(square, a* a, 1),
    TENON_UNARY(reciprocal, 1 / a, 3),
    TENON_UNARY(log1p, std::log1p(a), 6),
    TENON_UNARY(expm1, std::expm1(a), 6),
    TENON_UNARY(log2, std::log2(a), 6),
    TENON_UNARY(exp2, std::exp2(a), 6),
    TENON_BINARY(atan2, std::atan2(a, b), 8),
    TENON_UNARY(atan, std::atan(a), 8),
    TENON_UNARY(tan, Real{std::tan(static_cast<Angle>(a))}, 12),
    TENON_UNARY(asin, std::asin(a), 12),
    TENON_UNARY(acos, std::acos(a), 12),
    TENON_UNARY(sinh, std::sinh(a), 16),
    TENON_UNARY(cosh, std::cosh(a), 16),
    TENON_UNARY(asinh, std::asinh(a), 16),
    TENON_UNARY(acosh, std::acosh(a), 16),
    TENON_UNARY(atanh, std::atanh(a), 16),
    TENON_UNARY(leaky_relu, a > 0 ? a : a / 100, 3),
    TENON_UNARY(hardsigmoid, bounded(a + 3, 0, 6) / 6, 3),
    TENON_UNARY(hardswish, bounded(a + 3, 0, 6) / 6 * a, 3),
    TENON_UNARY(softsign, a / (1 + std::fabs(a)), 4),
    TENON_UNARY(elu, exponential_unit(a, 1), 12),
    TENON_UNARY(selu, 1.0507009873554804934L * exponential_unit(a, 1.6732632423543772848L), 12),
    {"celu", [](V x, V /*y*/) { return celu(x, 2); },
     [](Real a, Real /*b*/) { return a > 0 ? a : 2 * std::expm1(a / 2); }, 12},
    TENON_UNARY(softplus, a > 20 ? a : std::log1p(std::exp(a)), 16),
    {"softplus with beta", [](V x, V /*y*/) { return softplus(x, 2, 5); },
     [](Real a, Real /*b*/) { return 2 * a > 5 ? a : std::log1p(std::exp(2 * a)) / 2; }, 16},
    TENON_UNARY(mish, a* std::tanh(std::log1p(std::exp(a))), 8, true),
};

const Rule integer_functions[] = {
    TENON_UNARY(round, a, 0),
    TENON_UNARY(square, wrapped(DType::i64, bits_of_integer(a) * bits_of_integer(a)), 0),
    TENON_BINARY(fmod, b == 0 ? 0 : std::fmod(a, b), 0),
    TENON_UNARY(bitwise_not, -1 - a, 0),
    TENON_BINARY(bitwise_and, integer(a) & integer(b), 0),
    TENON_BINARY(bitwise_or, integer(a) | integer(b), 0),
    TENON_BINARY(bitwise_xor, integer(a) ^ integer(b), 0),
    TENON_BINARY(bitwise_left_shift,
                 is_shift(b) ? wrapped(DType::i64, bits_of_integer(a) << integer(b)) : 0, 0),
    TENON_BINARY(bitwise_right_shift, std::floor(a / std::exp2(is_shift(b) ? b : 64)), 0),
};

/// Each is short enough for a GPU to interpret, so it costs no kernel.
void check_apart(std::span<const Rule> rules, DType dtype, Random& random,
                 bool has_signed_zeros = false) {
  for (const Rule& rule : rules) check_rules({&rule, 1}, dtype, random, has_signed_zeros);
}

}  // namespace

TEST_CASE("rounding and the further functions are within their bounds", "[ops][elementwise]") {
  Random random(1601);
  for (const DType dtype : dtypes_to_check({DType::f32, DType::f64, DType::bf16}, 1)) {
    check_apart(exact_rules, dtype, random, true);
    check_apart(choices, dtype, random);
    check_apart(real_functions, dtype, random);
  }
}

TEST_CASE("bitwise ops and shifts take any count, and never trap", "[ops][elementwise]") {
  Random random(1602);
  for (const DType dtype :
       dtypes_to_check({DType::i32, DType::i64, DType::u8, DType::i8, DType::u32}, 2)) {
    check_apart(integer_functions, dtype, random);
    check_apart(choices, dtype, random);
  }
}

TEST_CASE("log2 and exp2 are exact on powers of two", "[ops][elementwise]") {
  Random random(1603);
  const Operand exponents(DType::f32, dense({254}), [](std::int64_t i) { return i - 126; });
  const Operand powers(DType::f32, dense({254}), [](std::int64_t i) { return std::exp2(i - 126); });
  const auto check = [&](const char* name, const Operand& from, const Operand& to, auto op) {
    Expected expected{DType::f32, {254}};
    for (const Real value : to.values()) expected.elements.push_back({value});
    check_op({"elementwise", name, [&](const Tensor& out) { return op(from.tensor(), out); }},
             {&from}, expected, random);
  };
  check("exp2", exponents, powers, [](auto& x, auto& out) { return exp2(x, {.out = out}); });
  check("log2", powers, exponents, [](auto& x, auto& out) { return log2(x, {.out = out}); });
}

TEST_CASE("sin and cos take a few huge angles among many small ones", "[ops][elementwise]") {
  Random random(1604);
  const Operand angles(DType::f32, dense({4099}), [](std::int64_t i) {
    return i % 269 == 0 ? 0x1p40 * static_cast<double>(i) : static_cast<double>(i - 2000) / 64;
  });
  const auto check = [&](const char* name, auto reference, auto op) {
    Expected expected{DType::f32, {4099}};
    for (const Real angle : angles.values()) {
      const Real value = reference(static_cast<Angle>(angle));
      expected.elements.push_back({value, 4 * 0x1p-23 * std::fabs(value)});
    }
    check_op({"elementwise", name, [&](const Tensor& out) { return op(angles.tensor(), out); }},
             {&angles}, expected, random);
  };
  check(
      "sin", [](Angle a) { return std::sin(a); },
      [](auto& x, auto& out) { return sin(x, {.out = out}); });
  check(
      "cos", [](Angle a) { return std::cos(a); },
      [](auto& x, auto& out) { return cos(x, {.out = out}); });
}

}  // namespace tenon::test::op::functions
