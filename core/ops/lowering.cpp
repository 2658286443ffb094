// Each elementwise op, as instructions.
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "ops/formulas.hpp"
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

void require_mask(Op op, const char* role, const Term& mask) {
  if (mask.typed.dtype == DType::boolean) return;
  fail("{}: the {} is {}, and must be bool", name_of(op), role, tenon::name_of(mask.typed.dtype));
}

/// Whether an operand can become the result as it is: always, or as a bound on another operand.
enum class Passes { never, always, as_lower_bound, as_upper_bound };

constexpr std::array<Passes, 3> passed_operands(Op op) {
  using enum Passes;
  switch (op) {
    case Op::minimum:
    case Op::clamp_max: return {as_upper_bound, as_upper_bound};
    case Op::maximum:
    case Op::clamp_min: return {as_lower_bound, as_lower_bound};
    case Op::clamp: return {always, as_lower_bound, as_upper_bound};
    case Op::where: return {never, always, always};
    case Op::masked_fill: return {always, never, always};
    default: return {};
  }
}

/// Throws if a number that `op` passes on does not fit `dtype`. A far bound is a negative lower
/// one or a positive upper one, which applies only to values that are further out still.
void require_fit(Op op, const Term* operands, DType dtype, bool allows_far_bounds) {
  const std::array<Passes, 3> passes = passed_operands(op);
  for (std::size_t i = 0; i < passes.size(); ++i) {
    if (passes[i] == Passes::never || operands[i].source != Term::Source::number) continue;
    const Scalar number = value_of(operands[i]);
    const auto value = number.to<double>();
    const bool is_far = passes[i] == (value < 0 ? Passes::as_lower_bound : Passes::as_upper_bound);
    if (!(allows_far_bounds && is_far && !std::isnan(value))) number.checked_to(dtype, name_of(op));
  }
}

}  // namespace

const char* name_of(Op op) { return op_table[static_cast<int>(op)].name; }

void require_numbers_fit(Op op, const Term* operands, DType dtype) {
  // A far bound is passed on only for an element that the output could not hold either.
  require_fit(op, operands, dtype, true);
}

template <class Body>
Term ProgramBuilder::arithmetic(Op op, std::span<const Term> operands, Body body) {
  const std::span values = operands.subspan(op == Op::where ? 1 : 0);
  const DType dtype = common_dtype_of(op, values);
  const DType type = type_for(dtype, values);
  return computed(body(dtype, type).index, dtype, operands, is_integer(dtype) && dtype != type);
}

template <std::size_t Arity, class Body>
Term ProgramBuilder::function(Op op, const Term* operands, Body body) {
  const std::span terms(operands, Arity);
  DType dtype = common_dtype_of(op, terms);
  if (!is_floating(dtype)) dtype = DType::f32;
  const Formula result = [&]<std::size_t... I>(std::index_sequence<I...>) {
    return body(Formula(*this, in_type(terms[I], compute_type_of(dtype)))...);
  }
  (std::make_index_sequence<Arity>());
  return computed(result.index(), dtype, terms);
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
  // For an op that passes operands on. Only an infinity lies beyond a far bound that does not fit.
  const auto checked = [&](const Term& result) {
    const DType dtype = result.typed.dtype;
    require_fit(op, operands, dtype, !format_of(dtype).has_infinity);
    return result;
  };
  const auto direct = [&](Opcode opcode) {
    const auto one_opcode = [&](auto... arguments) { return Formula::of(opcode, arguments...); };
    switch (info_of(opcode).kind) {
      case OpcodeClass::floating:
        return terms.size() == 1 ? function<1>(op, operands, one_opcode)
                                 : function<2>(op, operands, one_opcode);
      case OpcodeClass::integer: return bitwise(op, terms, opcode);
      case OpcodeClass::comparison: return comparison(op, terms, opcode);
      case OpcodeClass::move:
      case OpcodeClass::arithmetic: break;
    }
    return plain(opcode);
  };
  // Of one operand, whose dtype stays. `body` takes it in its compute type.
  const auto unary = [&](auto body) {
    return arithmetic(op, terms, [&](DType /*dtype*/, DType type) {
      return Register{body(Formula(*this, in_type(terms[0], type))).index()};
    });
  };
  const auto rounding = [&](Opcode opcode) {
    return unary([&](Formula x) { return x.is_float() ? Formula::of(opcode, x) : x; });
  };

  switch (op) {
#define TENON_CASE(name, arity) \
  case Op::name: static_assert(arity_of(Opcode::name) == (arity)); return direct(Opcode::name);
    TENON_DIRECT_OPS(TENON_CASE)
#undef TENON_CASE
#define TENON_CASE(name, arity) \
  case Op::name: return function<arity>(op, operands, &formulas::name);
    TENON_FORMULA_OPS(TENON_CASE)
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
    case Op::fmod: return division(Opcode::fmod);
    case Op::square:
      refuse_bool(op, terms[0].typed.dtype == DType::boolean);
      return unary([](Formula x) { return x * x; });
    case Op::pow:
      return arithmetic(op, terms, [&](DType dtype, DType type) {
        refuse_bool(op, dtype == DType::boolean);
        return power(in_type(terms[0], type), terms[1]);
      });
    case Op::neg: return plain(Opcode::negate);
    case Op::abs: return plain(Opcode::absolute, true);
    case Op::sign: return unary([](Formula x) { return (0 < x) - (x < 0); });
    case Op::floor: return rounding(Opcode::floor);
    case Op::ceil: return rounding(Opcode::ceil);
    case Op::round: return rounding(Opcode::round);
    case Op::trunc: return rounding(Opcode::trunc);
    case Op::relu: return unary([](Formula x) { return Formula::of(Opcode::maximum, x, 0); });

    case Op::minimum:
    case Op::clamp_max: return checked(plain(Opcode::minimum, true));
    case Op::maximum:
    case Op::clamp_min: return checked(plain(Opcode::maximum, true));
    case Op::clamp:
      return checked(arithmetic(op, terms, [&](DType /*dtype*/, DType type) {
        const Register raised = emit_on(Opcode::maximum, terms.first(2), type);
        return emit(Opcode::minimum, raised, in_type(terms[2], type));
      }));
    case Op::where:
      require_mask(op, "condition", terms[0]);
      return checked(plain(Opcode::select, true));
    case Op::masked_fill: return checked(masked_fill(terms));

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
    case Op::isnan:
    case Op::isinf:
    case Op::isfinite: return classify(op, terms[0]);

    case Op::bitwise_not: {
      const bool is_bool = terms[0].typed.dtype == DType::boolean;
      const Term both[] = {terms[0], is_bool ? number(true) : number(-1)};
      return bitwise(op, both, Opcode::bitwise_xor);
    }
    case Op::bitwise_left_shift: return bitwise(op, terms, Opcode::shift_left);
    case Op::bitwise_right_shift: return bitwise(op, terms, Opcode::shift_right);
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

Term ProgramBuilder::bitwise(Op op, std::span<const Term> operands, Opcode opcode) {
  return arithmetic(op, operands, [&](DType dtype, DType type) {
    if (is_floating(dtype)) {
      fail("{}: the operands are {}, and must be integers; bitcast them", name_of(op),
           tenon::name_of(dtype));
    }
    const bool shifts = opcode == Opcode::shift_left || opcode == Opcode::shift_right;
    refuse_bool(op, shifts && dtype == DType::boolean);
    return emit_on(opcode, operands, type);
  });
}

Term ProgramBuilder::masked_fill(std::span<const Term> operands) {
  require_mask(Op::masked_fill, "mask", operands[1]);
  const DType dtype = operands[0].typed.dtype;
  const Term& given = operands[2];
  const Term value = given.source == Term::Source::number ? number(value_of(given).to(dtype))
                     : given.typed.dtype == dtype         ? given
                                                          : convert(given, dtype);
  const Term chosen[] = {operands[1], value, operands[0]};
  return computed(emit_on(Opcode::select, chosen, compute_type_of(dtype)).index, dtype, operands);
}

Term ProgramBuilder::classify(Op op, const Term& operand) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Formula x(*this, in_type(operand, held_type(operand)));
  const Formula result =
      op == Op::isnan || !x.is_float()
          ? Formula::of(op == Op::isfinite ? Opcode::equal : Opcode::not_equal, x, x)
          : Formula::of(op == Op::isfinite ? Opcode::less : Opcode::equal, abs(x), infinity);
  return computed(result.index(), DType::boolean, {&operand, 1});
}

}  // namespace tenon::detail
