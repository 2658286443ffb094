#include "ops/program_builder.hpp"

#include "support/errors.hpp"

namespace tenon::detail {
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
  has_scalar_input_ |= state.rank() == 0;
  const Priority priority = state.rank() == 0 ? Priority::scalar_tensor : Priority::tensor;
  return {{state.dtype, priority}, Term::Source::input, index, false, 0};
}

Term ProgramBuilder::number(Scalar value) const {
  if (is_complex(value.dtype())) throw_not_computable(operation_, value.dtype());
  const bool floating = is_floating(value.dtype());
  const DType dtype = floating                    ? DType::f32
                      : is_integer(value.dtype()) ? DType::i64
                                                  : DType::boolean;
  if (value.dtype() == DType::u64) value.checked_to(DType::i64, operation_);
  const std::uint64_t bits = value.to(floating ? DType::f64 : DType::i64).bits();
  return {{dtype, Priority::number}, Term::Source::number, 0, false, bits};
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

void ProgramBuilder::inline_host_scalars() {
  const auto is_on_host = [](const Tensor* tensor) { return tensor->device().state().is_host; };
  if (std::ranges::all_of(inputs(), is_on_host)) return;
  for (int input = input_count_; input-- > 0;) {
    const Tensor& tensor = *operands_[1 + input];
    if (tensor.rank() != 0 || !is_on_host(&tensor)) continue;
    if (is_recording()) {
      fail<std::runtime_error>(
          "{}: a replay on another device cannot read {} on the cpu; pass a number, or move it "
          "there before recording",
          operation_, tensor.state().text());
    }
    const Scalar value = tensor.item();
    for (Instruction& each : std::span(instructions_, length_)) {
      if (each.opcode != Opcode::load || static_cast<int>(each.immediate) < input) continue;
      if (static_cast<int>(each.immediate--) != input) continue;
      each.opcode = Opcode::constant;
      each.immediate = value.to(each.type).bits();
    }
    std::shift_left(operands_ + 1 + input, operands_ + 1 + input_count_--, 1);
  }
}

void ProgramBuilder::finish(const Term& result, DType dtype) {
  Term stored = result;
  stored.may_exceed_dtype &= dtype != result.typed.dtype;  // The store wraps it.
  const Register value = in_type(stored, held_type(result));
  if (value.index != length_ - 1) emit(Instruction(instructions_[value.index]));
}

ProgramBuilder::Register ProgramBuilder::emit_on(Opcode opcode, std::span<const Term> operands,
                                                 DType type) {
  const Register a = in_type(operands[0], type);
  const Register b = operands.size() > 1 ? in_type(operands[1], type) : Register{};
  const Register c = operands.size() > 2 ? in_type(operands[2], type) : Register{};
  return emit(opcode, a, b, c);
}

}  // namespace tenon::detail
