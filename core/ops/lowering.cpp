// Each elementwise op, as instructions.
#include <limits>
#include <numbers>
#include <utility>

#include "ops/program_builder.hpp"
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

OperandType common(Op op, std::span<const Term> operands) {
  // Operands of the highest priority are promoted first, so that the order of the operands does not
  // matter.
  if (operands.size() == 3 && operands[1].typed.priority != operands[0].typed.priority &&
      operands[1].typed.priority == operands[2].typed.priority) {
    return promote(name_of(op), operands[0].typed, common(op, operands.subspan(1)));
  }
  OperandType typed = operands[0].typed;
  for (const Term& term : operands.subspan(1)) typed = promote(name_of(op), typed, term.typed);
  return typed;
}

DType common_dtype_of(Op op, std::span<const Term> operands) {
  const DType first = operands[0].typed.dtype;
  bool are_alike = true;
  for (const Term& term : operands) are_alike &= term.typed.dtype == first;
  return are_alike ? first : common(op, operands).dtype;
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

void refuse_bool(Op op, bool is_bool) {
  if (!is_bool) return;
  fail("{}: bool has no such arithmetic; use the logical ops, or convert it with `to`",
       name_of(op));
}

/// Throws if `term` is a number that can become a result of `dtype`, and does not fit it. With a
/// `direction`, the result is the greater (1) or the lesser (-1) of it and a value of that dtype.
void require_fit(Op op, const Term& term, DType dtype, int direction = 0) {
  if (term.source != Term::Source::number) return;
  const bool always_loses =
      !format_of(dtype).has_infinity && value_of(term).to<double>() * direction < 0;
  if (!always_loses) value_of(term).checked_to(dtype, name_of(op));
}

}  // namespace

const char* name_of(Op op) { return op_table[static_cast<int>(op)].name; }

void require_numbers_fit(Op op, const Term* operands, DType dtype) {
  const auto check = [&](int operand, int direction) {
    const Term& term = operands[operand];
    // A far bound is passed on only for an element that the output could not hold either.
    if (term.source == Term::Source::number && value_of(term).to<double>() * direction < 0) return;
    require_fit(op, term, dtype);
  };
  if (op == Op::where || op == Op::clamp) {
    check(1, op == Op::clamp ? 1 : 0);
    check(2, op == Op::clamp ? -1 : 0);
  } else if (op == Op::minimum || op == Op::maximum) {
    for (const int operand : {0, 1}) check(operand, op == Op::maximum ? 1 : -1);
  }
}

template <class Body>
Term ProgramBuilder::arithmetic(Op op, std::span<const Term> operands, Body body) {
  const std::span values = operands.subspan(op == Op::where ? 1 : 0);
  const DType dtype = common_dtype_of(op, values);
  const DType type = type_for(dtype, values);
  return computed(body(dtype, type).index, dtype, operands, is_integer(dtype) && dtype != type);
}

template <class Body>
Term ProgramBuilder::function(Op op, std::span<const Term> operands, Body body) {
  DType dtype = common_dtype_of(op, operands);
  if (!is_floating(dtype)) dtype = DType::f32;
  return computed(body(in_type(operands[0], compute_type_of(dtype))).index, dtype, operands);
}

Term ProgramBuilder::apply(Op op, const Term* operands) {
  const std::span terms(operands, op_table[static_cast<int>(op)].arity);
  // One opcode, on integers or floats, and on bool too if it `takes_bool`.
  const auto plain = [&](Opcode opcode, bool takes_bool = false) {
    return arithmetic(op, terms, [&](DType dtype, DType type) {
      const bool is_bool = dtype == DType::boolean;
      refuse_bool(op, is_bool && !takes_bool);
      return emit_on(is_bool && opcode == Opcode::add ? Opcode::maximum : opcode, terms, type);
    });
  };
  const auto division = [&](Opcode opcode) {
    const Term quotient = plain(opcode);
    if (is_integer(quotient.typed.dtype) && terms[1].source == Term::Source::number &&
        terms[1].bits == 0) {
      fail("{}: cannot divide integers by 0", name_of(op));
    }
    return quotient;
  };
  const auto extreme = [&](Opcode opcode, int direction) {
    const Term result = plain(opcode, true);
    for (const Term& term : terms) require_fit(op, term, result.typed.dtype, direction);
    return result;
  };
  const auto direct = [&](Opcode opcode) {
    switch (info_of(opcode).kind) {
      case OpcodeClass::floating:
        return function(op, terms, [&](Register x) {
          return emit(opcode, x, terms.size() > 1 ? in_type(terms[1], type_of(x)) : x);
        });
      case OpcodeClass::comparison: return comparison(op, terms, opcode);
      case OpcodeClass::move:
      case OpcodeClass::arithmetic: break;
    }
    return plain(opcode);
  };

  switch (op) {
#define TENON_CASE(name, arity) \
  case Op::name: static_assert(arity_of(Opcode::name) == (arity)); return direct(Opcode::name);
    TENON_DIRECT_OPS(TENON_CASE)
#undef TENON_CASE
    case Op::add: return plain(Opcode::add, true);
    case Op::sub:
      refuse_bool(op,
                  terms[0].typed.dtype == DType::boolean || terms[1].typed.dtype == DType::boolean);
      return plain(Opcode::subtract);
    case Op::mul: return plain(Opcode::multiply, true);
    case Op::div: return direct(Opcode::divide);
    case Op::floor_divide: return division(Opcode::floor_divide);
    case Op::remainder: return division(Opcode::remainder);
    case Op::pow:
      return arithmetic(op, terms, [&](DType dtype, DType type) {
        refuse_bool(op, dtype == DType::boolean);
        return power(in_type(terms[0], type), terms[1]);
      });
    case Op::neg: return plain(Opcode::negate);
    case Op::abs: return plain(Opcode::absolute, true);
    case Op::minimum: return extreme(Opcode::minimum, -1);
    case Op::maximum: return extreme(Opcode::maximum, 1);
    case Op::clamp:
      return arithmetic(op, terms, [&](DType dtype, DType type) {
        require_fit(op, terms[0], dtype);
        require_fit(op, terms[1], dtype, 1);
        require_fit(op, terms[2], dtype, -1);
        const Register raised = emit_on(Opcode::maximum, terms.first(2), type);
        return emit(Opcode::minimum, raised, in_type(terms[2], type));
      });
    case Op::where:
      return arithmetic(op, terms, [&](DType dtype, DType type) {
        if (terms[0].typed.dtype != DType::boolean) {
          fail("where: the condition is {}, and must be bool",
               tenon::name_of(terms[0].typed.dtype));
        }
        for (const Term& term : terms.subspan(1)) require_fit(op, term, dtype);
        return emit_on(Opcode::select, terms, type);
      });
    case Op::relu:
      return arithmetic(op, terms, [&](DType /*dtype*/, DType type) {
        const Register x = in_type(terms[0], type);
        return emit(Opcode::maximum, x, constant(0, x));
      });

    case Op::eq: return comparison(op, terms, Opcode::equal);
    case Op::ne: return comparison(op, terms, Opcode::not_equal);
    case Op::lt: return comparison(op, terms, Opcode::less);
    case Op::le: return comparison(op, terms, Opcode::less_equal);
    case Op::gt: return comparison(op, terms, Opcode::less, true);
    case Op::ge: return comparison(op, terms, Opcode::less_equal, true);
    case Op::logical_not: return logic(terms, Opcode::equal);
    case Op::logical_and: return logic(terms, Opcode::multiply);
    case Op::logical_or: return logic(terms, Opcode::maximum);
    case Op::logical_xor: return logic(terms, Opcode::not_equal);

    case Op::rsqrt:
      return function(op, terms, [&](Register x) {
        const Register root = emit(Opcode::sqrt, x);
        return emit(Opcode::divide, constant(1, x), root);
      });
    case Op::sigmoid:
      return function(op, terms, [&](Register x) {
        const Register one = constant(1, x);
        return logistic(one, emit(Opcode::negate, x));
      });
    case Op::silu:
      return function(op, terms, [&](Register x) { return logistic(x, emit(Opcode::negate, x)); });
    case Op::gelu:
      return function(op, terms, [&](Register x) {
        const Register erf = emit(Opcode::erf, multiply(x, 1 / std::numbers::sqrt2));
        return emit(Opcode::multiply, multiply(add(erf, 1), 0.5), x);
      });
    case Op::gelu_tanh:
      return function(op, terms, [&](Register x) {
        // (1 + tanh(u)) / 2 is the logistic function of 2u, which does not cancel below zero.
        constexpr double slope = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
        const Register factor =
            add(multiply(emit(Opcode::multiply, x, x), 0.044715 * slope), slope);
        return logistic(x, emit(Opcode::multiply, factor, x));
      });
  }
  fail("{} is not an elementwise op", static_cast<int>(op));
}

ProgramBuilder::Register ProgramBuilder::power(Register base, const Term& exponent) {
  if (exponent.source == Term::Source::number) {
    const auto value = value_of(exponent).to<double>();
    if (value < 0 && is_integer(type_of(base))) {
      fail("pow: an integer has no negative power; convert it with `to`");
    }
    const auto inverted = [&](Register magnitude) {
      return value > 0 ? magnitude : emit(Opcode::divide, constant(1, base), magnitude);
    };
    if (value == 1 || value == -1) return inverted(base);
    if (value == 2 || value == -2) return inverted(emit(Opcode::multiply, base, base));
    if (value == 3) return emit(Opcode::multiply, emit(Opcode::multiply, base, base), base);
    if (value == 0.5 || value == -0.5) {
      // Unlike their square roots, these powers of -infinity and -0 are positive.
      constexpr double infinity = std::numeric_limits<double>::infinity();
      const Register root = emit(Opcode::absolute, emit(Opcode::sqrt, base));
      const Register is_lowest = emit(Opcode::equal, base, constant(-infinity, base));
      return inverted(emit(Opcode::select, is_lowest, constant(infinity, base), root));
    }
  }
  return emit(Opcode::power, base, in_type(exponent, type_of(base)));
}

Term ProgramBuilder::comparison(Op op, std::span<const Term> operands, Opcode opcode, bool swaps) {
  const DType dtype = common_dtype_of(op, operands);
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
  if (swaps) std::swap(a, b);
  return computed(emit(opcode, a, b).index, DType::boolean, operands);
}

/// With one operand, the other is 0.
Term ProgramBuilder::logic(std::span<const Term> operands, Opcode opcode) {
  const DType type = held_type(operands[operands[0].source == Term::Source::number ? 1 : 0]);
  const Register a = truth(operands[0], type);
  const Register b = operands.size() == 1 ? constant(0, a) : truth(operands[1], type);
  return computed(emit(opcode, a, b).index, DType::boolean, operands);
}

ProgramBuilder::Register ProgramBuilder::multiply(Register value, double factor) {
  return emit(Opcode::multiply, value, constant(factor, value));
}

ProgramBuilder::Register ProgramBuilder::add(Register value, double term) {
  return emit(Opcode::add, value, constant(term, value));
}

/// `numerator / (1 + e ^ exponent)`.
ProgramBuilder::Register ProgramBuilder::logistic(Register numerator, Register exponent) {
  const Register growth = emit(Opcode::exp, exponent);
  return emit(Opcode::divide, numerator, add(growth, 1));
}

}  // namespace tenon::detail
