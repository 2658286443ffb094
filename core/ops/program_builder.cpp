#include "ops/program_builder.hpp"

#include <algorithm>
#include <bit>
#include <numbers>
#include <utility>

#include "support/errors.hpp"

namespace tenon::detail {
namespace {

struct OpRow {
  const char* name;
  std::size_t arity;
};

#define TENON_ROW(name, arity) {#name, arity},
constexpr OpRow op_table[] = {TENON_ELEMENTWISE_OPS(TENON_ROW)};
#undef TENON_ROW

Scalar value_of(const Term& number) {
  return Scalar::from_bits(is_floating(number.typed.dtype) ? DType::f64 : DType::i64, number.bits);
}

Typed common(Op op, std::span<const Term> operands) {
  // The heaviest come together first, so that the order of the operands does not matter.
  if (operands.size() == 3 && operands[1].typed.weight != operands[0].typed.weight &&
      operands[1].typed.weight == operands[2].typed.weight) {
    return promote(name_of(op), operands[0].typed, common(op, operands.subspan(1)));
  }
  Typed typed = operands[0].typed;
  for (const Term& term : operands.subspan(1)) typed = promote(name_of(op), typed, term.typed);
  return typed;
}

/// Wide enough for the numbers too, so that comparing or clamping to one does not wrap it.
DType type_for(DType dtype, std::span<const Term> operands) {
  const DType type = compute_type_of(dtype);
  if (type != DType::i32) return type;
  for (const Term& term : operands) {
    if (term.source != Term::Source::number) continue;
    if (!std::in_range<std::int32_t>(static_cast<std::int64_t>(term.bits))) return DType::i64;
  }
  return type;
}

/// A result is no longer a number, whatever it was made from.
Weight weight_of(std::span<const Term> operands) {
  Weight weight = Weight::scalar_tensor;
  for (const Term& term : operands) weight = std::max(weight, term.typed.weight);
  return weight;
}

Term computed(int index, DType dtype, std::span<const Term> operands, bool may_exceed = false) {
  return {{dtype, weight_of(operands)}, Term::Source::instruction, index, may_exceed, 0};
}

}  // namespace

const char* name_of(Op op) { return op_table[static_cast<int>(op)].name; }

Term ProgramBuilder::input(const Tensor& tensor) {
  const TensorState& state = tensor.state();
  require_computable(operation_, state.dtype);
  int index = 0;
  while (index < input_count_ && &operands_[1 + index]->state() != &state) ++index;
  if (index == input_count_) {
    if (index == most_program_inputs) {
      fail("{}: one pass reads at most {} tensors", operation_, most_program_inputs);
    }
    operands_[++input_count_] = &tensor;
    loads_[index] = -1;
  }
  const Weight weight = state.rank() == 0 ? Weight::scalar_tensor : Weight::tensor;
  return {{state.dtype, weight}, Term::Source::input, index, false, 0};
}

Term ProgramBuilder::number(Scalar value) const {
  if (is_complex(value.dtype())) throw_not_computable(operation_, value.dtype());
  const bool floating = is_floating(value.dtype());
  const DType dtype = floating                    ? DType::f32
                      : is_integer(value.dtype()) ? DType::i64
                                                  : DType::boolean;
  if (value.dtype() == DType::u64 && !std::in_range<std::int64_t>(value.bits())) {
    fail<std::overflow_error>("{}: the number {} does not fit in i64", operation_, value.bits());
  }
  const std::uint64_t bits = value.to(floating ? DType::f64 : DType::i64).bits();
  return {{dtype, Weight::number}, Term::Source::number, 0, false, bits};
}

ProgramBuilder::Register ProgramBuilder::emit(const Instruction& instruction) {
  if (length_ == most_instructions) {
    fail("{}: one pass has at most {} instructions; split it", operation_, most_instructions);
  }
  instructions_[length_] = instruction;
  return {length_++};
}

ProgramBuilder::Register ProgramBuilder::emit(Opcode opcode, Register a, Register b, Register c) {
  return emit({opcode, type_of(a), {a.index, b.index, c.index}, type_of(a), 0});
}

ProgramBuilder::Register ProgramBuilder::constant(double value, Register like) {
  const DType type = type_of(like);
  return emit({Opcode::constant, type, {}, type, Scalar(value).to(type).bits()});
}

ProgramBuilder::Register ProgramBuilder::converted(Register value, DType through, DType type) {
  if (through == type && type == type_of(value)) return value;
  return emit({Opcode::convert, type, {value.index}, through, 0});
}

ProgramBuilder::Register ProgramBuilder::in_type(const Term& term, DType type) {
  if (term.source == Term::Source::instruction) {
    return converted({term.index}, term.may_exceed_dtype ? term.typed.dtype : type, type);
  }
  if (term.source == Term::Source::number) {
    return emit({Opcode::constant, type, {}, type, value_of(term).to(type).bits()});
  }
  int& load = loads_[term.index];
  if (load < 0 || type_of({load}) != type) {
    load = emit({Opcode::load, type, {}, type, static_cast<std::uint64_t>(term.index)}).index;
  }
  return {load};
}

DType ProgramBuilder::held_type(const Term& term) const {
  if (term.source == Term::Source::instruction) return type_of({term.index});
  return compute_type_of(term.source == Term::Source::number ? value_of(term).dtype()
                                                             : term.typed.dtype);
}

ProgramBuilder::Register ProgramBuilder::truth(const Term& term, DType type) {
  if (term.typed.dtype == DType::boolean) return in_type(term, type);
  if (term.source == Term::Source::number) {
    return in_type(number(value_of(term).to<bool>()), type);
  }
  const Register value = in_type(term, held_type(term));
  return converted(emit(Opcode::not_equal, value, constant(0, value)), type, type);
}

Term ProgramBuilder::convert(const Term& term, DType dtype) {
  if (!is_known(dtype)) fail("{}: {} is not a dtype", operation_, static_cast<int>(dtype));
  require_computable(operation_, dtype);
  const Register value = converted(in_type(term, held_type(term)), dtype, compute_type_of(dtype));
  return computed(value.index, dtype, {&term, 1});
}

void ProgramBuilder::finish(const Term& result, DType dtype) {
  Term stored = result;
  stored.may_exceed_dtype &= dtype != result.typed.dtype;  // The store wraps it.
  const Register value = in_type(stored, held_type(result));
  if (value.index != length_ - 1) emit(Instruction(instructions_[value.index]));
}

Term ProgramBuilder::apply(Op op, const Term* operands) {
  const std::span terms(operands, op_table[static_cast<int>(op)].arity);
  if (op >= Op::eq && op <= Op::ge) return comparison(op, terms);
  if (op >= Op::logical_not && op <= Op::logical_xor) return logic(op, terms);
  if (op == Op::div || (op >= Op::sqrt && op != Op::relu)) return function(op, terms);
  return arithmetic(op, terms);
}

Term ProgramBuilder::arithmetic(Op op, std::span<const Term> operands) {
  const std::span values = operands.subspan(op == Op::where ? 1 : 0);
  const DType dtype = common(op, values).dtype;
  const DType type = type_for(dtype, values);
  const bool is_bool = dtype == DType::boolean;
  const bool has_bool =
      values.front().typed.dtype == DType::boolean || values.back().typed.dtype == DType::boolean;
  if (op == Op::sub ? has_bool : is_bool && op >= Op::floor_divide && op <= Op::neg) {
    fail("{}: bool has no such arithmetic; use the logical ops, or convert it with `to`",
         name_of(op));
  }
  const auto result = [&](Register value) {
    return computed(value.index, dtype, operands, is_integer(dtype) && dtype != type);
  };
  if (op == Op::pow) return result(power(values[0], values[1], type));
  if (op == Op::where && operands[0].typed.dtype != DType::boolean) {
    fail("where: the condition is {}, and must be bool", tenon::name_of(operands[0].typed.dtype));
  }
  const Register a = in_type(operands[0], type);
  const Register b = operands.size() > 1 ? in_type(operands[1], type) : a;
  const Register c = operands.size() > 2 ? in_type(operands[2], type) : a;
  switch (op) {
    case Op::add: return result(emit(is_bool ? Opcode::maximum : Opcode::add, a, b));
    case Op::sub: return result(emit(Opcode::subtract, a, b));
    case Op::mul: return result(emit(Opcode::multiply, a, b));
    case Op::floor_divide: return result(emit(Opcode::floor_divide, a, b));
    case Op::remainder: return result(emit(Opcode::remainder, a, b));
    case Op::neg: return result(emit(Opcode::negate, a));
    case Op::abs: return result(emit(Opcode::absolute, a));
    case Op::minimum: return result(emit(Opcode::minimum, a, b));
    case Op::maximum: return result(emit(Opcode::maximum, a, b));
    case Op::clamp: return result(emit(Opcode::minimum, emit(Opcode::maximum, a, b), c));
    case Op::where: return result(emit(Opcode::select, a, b, c));
    default: return result(emit(Opcode::maximum, a, constant(0, a)));
  }
}

ProgramBuilder::Register ProgramBuilder::power(const Term& base, const Term& exponent, DType type) {
  const Register x = in_type(base, type);
  if (exponent.source == Term::Source::number) {
    const auto value = value_of(exponent).to<double>();
    if (value < 0 && is_integer(type)) {
      fail("pow: an integer has no negative power; convert it with `to`");
    }
    const auto inverted = [&](Register magnitude) {
      return value > 0 ? magnitude : emit(Opcode::divide, constant(1, x), magnitude);
    };
    if (value == 1 || value == -1) return inverted(x);
    if (value == 2 || value == -2) return inverted(emit(Opcode::multiply, x, x));
    if (value == 0.5 || value == -0.5) return inverted(emit(Opcode::sqrt, x));
    if (value == 3) return emit(Opcode::multiply, emit(Opcode::multiply, x, x), x);
  }
  return emit(Opcode::power, x, in_type(exponent, type));
}

Term ProgramBuilder::comparison(Op op, std::span<const Term> operands) {
  const DType dtype = common(op, operands).dtype;
  const DType type = type_for(dtype, operands);
  // So that a bf16 made from 0.1 equals 0.1.
  const auto rounded = [&](Term term) {
    if (dtype == type || !is_floating(dtype) || term.typed.dtype == dtype)
      return in_type(term, type);
    if (term.source != Term::Source::number) return converted(in_type(term, type), dtype, type);
    // With no infinity, a number out of range would come to equal the nearest limit.
    const Limits limits = limits_of(dtype);
    const auto value = value_of(term).to<double>();
    const bool saturates = !format_of(dtype).has_infinity &&
                           (value < limits.lowest.to<double>() || value > limits.max.to<double>());
    return in_type(saturates ? term : number(value_of(term).to(dtype)), type);
  };
  Register a = rounded(operands[0]);
  Register b = rounded(operands[1]);
  if (op == Op::gt || op == Op::ge) std::swap(a, b);
  const Opcode opcode = op == Op::eq                   ? Opcode::equal
                        : op == Op::ne                 ? Opcode::not_equal
                        : op == Op::lt || op == Op::gt ? Opcode::less
                                                       : Opcode::less_equal;
  return computed(emit(opcode, a, b).index, DType::boolean, operands);
}

Term ProgramBuilder::logic(Op op, std::span<const Term> operands) {
  const DType type = held_type(operands[operands[0].source == Term::Source::number ? 1 : 0]);
  const Register a = truth(operands[0], type);
  const Register b = op == Op::logical_not ? constant(0, a) : truth(operands[1], type);
  const Opcode opcode = op == Op::logical_not   ? Opcode::equal
                        : op == Op::logical_and ? Opcode::multiply
                        : op == Op::logical_or  ? Opcode::maximum
                                                : Opcode::not_equal;
  return computed(emit(opcode, a, b).index, DType::boolean, operands);
}

/// `numerator / (1 + e ^ exponent)`.
ProgramBuilder::Register ProgramBuilder::logistic(Register numerator, Register exponent) {
  const Register growth = emit(Opcode::exp, exponent);
  return emit(Opcode::divide, numerator, emit(Opcode::add, growth, constant(1, growth)));
}

Term ProgramBuilder::function(Op op, std::span<const Term> operands) {
  DType dtype = common(op, operands).dtype;
  if (!is_floating(dtype)) dtype = DType::f32;
  const Register x = in_type(operands[0], compute_type_of(dtype));
  const auto result = [&](Register value) { return computed(value.index, dtype, operands); };
  const auto times = [&](Register a, double b) {
    return emit(Opcode::multiply, a, constant(b, a));
  };
  const auto plus = [&](Register a, double b) { return emit(Opcode::add, a, constant(b, a)); };
  switch (op) {
    case Op::div: return result(emit(Opcode::divide, x, in_type(operands[1], type_of(x))));
    case Op::sqrt: return result(emit(Opcode::sqrt, x));
    case Op::rsqrt: {
      const Register root = emit(Opcode::sqrt, x);
      return result(emit(Opcode::divide, constant(1, x), root));
    }
    case Op::exp: return result(emit(Opcode::exp, x));
    case Op::log: return result(emit(Opcode::log, x));
    case Op::sin: return result(emit(Opcode::sin, x));
    case Op::cos: return result(emit(Opcode::cos, x));
    case Op::tanh: return result(emit(Opcode::tanh, x));
    case Op::erf: return result(emit(Opcode::erf, x));
    case Op::sigmoid: {
      const Register one = constant(1, x);
      return result(logistic(one, emit(Opcode::negate, x)));
    }
    case Op::silu: return result(logistic(x, emit(Opcode::negate, x)));
    case Op::gelu: {
      const Register erf = emit(Opcode::erf, times(x, 1 / std::numbers::sqrt2));
      return result(emit(Opcode::multiply, times(plus(erf, 1), 0.5), x));
    }
    default: {
      // (1 + tanh(u)) / 2 is the logistic function of 2u, which does not cancel below zero.
      constexpr double slope = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      const Register factor = plus(times(emit(Opcode::multiply, x, x), 0.044715 * slope), slope);
      return result(logistic(x, emit(Opcode::multiply, factor, x)));
    }
  }
}

}  // namespace tenon::detail
