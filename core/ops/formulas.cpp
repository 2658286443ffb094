// Each is written so that no step cancels, or overflows where the result does not.
#include "ops/formulas.hpp"

#include <algorithm>
#include <numbers>

namespace tenon::detail {

Formula Formula::of(Opcode opcode, Formula a, Formula b, Formula c) {
  const Formula& typed = a.builder_ != nullptr ? a : b;
  ProgramBuilder& builder = *typed.builder_;  // NOLINT(clang-analyzer-core.NullDereference)
  const Formula* const given[] = {&a, &b, &c};
  ProgramBuilder::Register arguments[3] = {};
  for (int i = 0; i < std::min(arity_of(opcode), 3); ++i) {
    const Formula& each = *given[i];
    arguments[i] =
        each.builder_ != nullptr ? each.value_ : builder.constant(each.number_, typed.value_);
  }
  return {builder, builder.emit(opcode, arguments[0], arguments[1], arguments[2])};
}

std::optional<double> Formula::constant() const {
  const Instruction& instruction = builder_->instructions()[value_.index];
  if (instruction.opcode != Opcode::constant) return std::nullopt;
  return Scalar::from_bits(instruction.type, instruction.immediate).to<double>();
}

namespace formulas {
namespace {

Formula sqrt(Formula x) { return Formula::of(Opcode::sqrt, x); }
Formula exp(Formula x) { return Formula::of(Opcode::exp, x); }
Formula expm1(Formula x) { return Formula::of(Opcode::expm1, x); }
Formula log1p(Formula x) { return Formula::of(Opcode::log1p, x); }
Formula atan2(Formula y, Formula x) { return Formula::of(Opcode::atan2, y, x); }
Formula minimum(Formula a, Formula b) { return Formula::of(Opcode::minimum, a, b); }
Formula maximum(Formula a, Formula b) { return Formula::of(Opcode::maximum, a, b); }
Formula copysign(Formula size, Formula sign) { return Formula::of(Opcode::copysign, size, sign); }
Formula where(Formula condition, Formula a, Formula b) {
  return Formula::of(Opcode::select, condition, a, b);
}

/// The cosine of the angle whose sine is `x`.
Formula other_leg(Formula x) { return sqrt((1 - x) * (x + 1)); }

/// `log1p(x + addend)`, for an addend that tends to `x`, and may have overflowed if `x` is huge.
Formula log1p_of_sum(Formula x, Formula addend) {
  const Formula is_huge = 0x1p60 < x;
  return log1p(x + where(is_huge, 0, addend)) + is_huge * std::numbers::ln2;
}

}  // namespace

Formula reciprocal(Formula x) { return 1 / x; }
Formula rsqrt(Formula x) { return 1 / sqrt(x); }

Formula tan(Formula x) {
  const Formula cosine = Formula::of(Opcode::cos, x);
  return Formula::of(Opcode::sin, x) / cosine;
}
Formula asin(Formula x) { return atan2(x, other_leg(x)); }
Formula acos(Formula x) { return atan2(other_leg(x), x); }
Formula atan(Formula x) { return atan2(x, 1); }

/// 2 sinh(x / 2) cosh(x / 2).
Formula sinh(Formula x) {
  const Formula growth = expm1(abs(x) * 0.5);
  const Formula up = growth + 1;
  const Formula down = 1 / up;
  const Formula half_cosh = (down + up) * 0.5;
  return copysign((down + 1) * growth * half_cosh, x);
}
Formula cosh(Formula x) {
  const Formula root = exp(abs(x) * 0.5);
  const Formula half = root * 0.5 * root;
  return 0.25 / half + half;
}
Formula asinh(Formula x) {
  const Formula square = x * x;
  return copysign(log1p_of_sum(abs(x), square / (sqrt(square + 1) + 1)), x);
}
Formula acosh(Formula x) {
  const Formula excess = x - 1;
  return log1p_of_sum(excess, sqrt(excess) * sqrt(x + 1));
}
Formula atanh(Formula x) {
  const Formula size = abs(x);
  return copysign(log1p(size / (1 - size) * 2) * 0.5, x);
}

Formula sigmoid(Formula x) { return 1 / (exp(-x) + 1); }
Formula silu(Formula x) { return x / (exp(-x) + 1); }
Formula gelu(Formula x) {
  return (Formula::of(Opcode::erf, x * (1 / std::numbers::sqrt2)) + 1) * 0.5 * x;
}
/// (1 + tanh(u)) / 2 is the logistic function of 2u, which does not cancel below zero.
Formula gelu_tanh(Formula x) {
  constexpr double slope = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x / (exp((x * x * (0.044715 * slope) + slope) * x) + 1);
}

Formula leaky_relu(Formula x, Formula alpha) {
  const Formula below = x * alpha;
  const double slope = alpha.constant().value_or(0);
  return slope > 0 && slope <= 1 ? maximum(below, x) : where(0 < x, x, below);
}
Formula elu(Formula x, Formula alpha) {
  const Formula below = expm1(minimum(x, 0)) * alpha;
  return where(0 < x, x, below);
}
Formula celu(Formula x, Formula alpha) {
  const Formula below = expm1(minimum(x, 0) / alpha) * alpha;
  return where(0 < x, x, below);
}
Formula selu(Formula x) { return elu(x, 1.6732632423543772848) * 1.0507009873554804934; }

Formula softplus(Formula x, Formula beta, Formula threshold) {
  const bool is_scaled = beta.constant() != 1;
  const Formula scaled = is_scaled ? x * beta : x;
  const Formula sum = log1p(exp(-abs(scaled))) + maximum(scaled, 0);
  const Formula smooth = is_scaled ? sum / beta : sum;
  return where(threshold < scaled, x, smooth);
}
/// tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2). From 20 on, that rounds to 1.
Formula mish(Formula x) {
  const Formula growth = exp(minimum(x, 20));
  const Formula n = (growth + 2) * growth;
  return n / (n + 2) * x;
}
Formula softsign(Formula x) { return x / (abs(x) + 1); }
Formula hardsigmoid(Formula x) { return minimum(maximum(x + 3, 0), 6) * (1.0 / 6); }
Formula hardswish(Formula x) { return hardsigmoid(x) * x; }

}  // namespace formulas
}  // namespace tenon::detail
