// Builds the elementwise program that a backend runs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "ops/call.hpp"
#include "ops/promotion.hpp"
#include "tenon/ops/elementwise.hpp"

namespace tenon::detail {

class Formula;

const char* name_of(Op op);

/// An operand or a result. A tensor or a number gets its instruction when an op says in which type.
struct Term {
  enum class Source { input, number, instruction };

  OperandType typed;
  Source source;
  int index;              ///< Of the input or the instruction.
  bool may_exceed_dtype;  ///< It is a narrow integer that has not yet been wrapped.
  std::uint64_t bits;     ///< Of a number: an i64, or an f64 if its dtype is floating.
};

inline Scalar value_of(const Term& number) {
  return Scalar::from_bits(is_floating(number.typed.dtype) ? DType::f64 : DType::i64, number.bits);
}

/// Throws if `op` passes on a number among its `operands` that an output of `dtype` cannot hold.
void require_numbers_fit(Op op, const Term* operands, DType dtype);

/// The result of an instruction on `operands`. It is no longer a number, whatever they were.
inline Term computed(int index, DType dtype, std::span<const Term> operands,
                     bool may_exceed = false) {
  Priority priority = Priority::scalar_tensor;
  for (const Term& term : operands) priority = std::max(priority, term.typed.priority);
  return {{dtype, priority}, Term::Source::instruction, index, may_exceed, 0};
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the arrays are filled as they are used.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(const char* operation) : operation_(operation) {}

  /// `tensor` must outlive the builder.
  Term input(const Tensor& tensor);
  Term number(Scalar value) const;
  /// In lowering.cpp.
  Term apply(Op op, const Term* operands);
  Term convert(const Term& term, DType dtype);

  bool has_scalar_input() const { return has_scalar_input_; }
  /// Turns the inputs that are 0-d tensors on the cpu into constants, if any input is elsewhere.
  void inline_host_scalars();

  /// Makes `result` the last instruction, to be stored as `dtype`.
  void finish(const Term& result, DType dtype);

  /// The job's operands, once the caller has set the output.
  Operands operands(const Tensor& output) {
    operands_[0] = &output;
    return {operands_, static_cast<std::size_t>(input_count_) + 1};
  }
  Operands inputs() const { return {operands_ + 1, static_cast<std::size_t>(input_count_)}; }
  std::span<const Instruction> instructions() const {
    return {instructions_, static_cast<std::size_t>(length_)};
  }

 private:
  friend class Formula;

  /// An instruction, by its position.
  struct Register {
    int index;
  };

  Register emit(const Instruction& instruction);
  Register emit(Opcode opcode, Register a, Register b = {}, Register c = {});
  Register constant(double value, Register like);
  Register converted(Register value, DType through, DType type);
  Register in_type(const Term& term, DType type);
  /// `opcode` on all of `operands`.
  Register emit_on(Opcode opcode, std::span<const Term> operands, DType type);
  Register truth(const Term& term, DType type);
  DType type_of(Register value) const { return instructions_[value.index].type; }
  DType held_type(const Term& term) const;

  /// `body` takes the result's dtype and the compute type, and emits the result.
  template <class Body>
  Term arithmetic(Op op, std::span<const Term> operands, Body body);
  /// An op whose result is a float. `body` takes a `Formula` for each operand.
  template <std::size_t Arity, class Body>
  Term function(Op op, const Term* operands, Body body);
  Term bitwise(Op op, std::span<const Term> operands, Opcode opcode);
  Term masked_fill(std::span<const Term> operands);
  Term classify(Op op, const Term& operand);
  Term comparison(Op op, std::span<const Term> operands, Opcode opcode, bool swaps = false);
  Term logic(std::span<const Term> operands, Opcode opcode);
  Register power(Register base, const Term& exponent);

  const char* operation_;
  int input_count_ = 0;
  int length_ = 0;
  bool has_scalar_input_ = false;
  const Tensor* operands_[1 + most_program_inputs];
  int loads_[most_program_inputs];  ///< The latest of each input, or -1.
  Instruction instructions_[most_instructions];
};

/// Computes `value`, which `builder` has made. In elementwise.cpp.
Tensor run_program(const char* operation, ProgramBuilder& builder, const Term& value,
                   const OpOptions& options);

}  // namespace tenon::detail
