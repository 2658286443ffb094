// Lowers elementwise ops to the instructions that backends run.
#pragma once

#include <cstdint>
#include <span>

#include "ops/call.hpp"
#include "ops/promotion.hpp"
#include "tenon/ops/elementwise.hpp"

namespace tenon::detail {

const char* name_of(Op op);

/// An operand or a result. A tensor or a number gets its instruction when an op says in which type.
struct Term {
  enum class Source { input, number, instruction };

  Typed typed;
  Source source;
  int index;              ///< Of the input or the instruction.
  bool may_exceed_dtype;  ///< It is a narrow integer that has not yet been wrapped.
  std::uint64_t bits;     ///< Of a number: an i64, or an f64 if its dtype is floating.
};

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the arrays are filled as they are used.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(const char* operation) : operation_(operation) {}

  /// `tensor` must outlive the builder.
  Term input(const Tensor& tensor);
  Term number(Scalar value) const;
  Term apply(Op op, const Term* operands);
  Term convert(const Term& term, DType dtype);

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
  /// An instruction, by its position.
  struct Register {
    int index;
  };

  Register emit(const Instruction& instruction);
  Register emit(Opcode opcode, Register a, Register b = {}, Register c = {});
  Register constant(double value, Register like);
  Register converted(Register value, DType through, DType type);
  Register in_type(const Term& term, DType type);
  Register truth(const Term& term, DType type);
  DType type_of(Register value) const { return instructions_[value.index].type; }
  DType held_type(const Term& term) const;

  Term arithmetic(Op op, std::span<const Term> operands);
  Term comparison(Op op, std::span<const Term> operands);
  Term logic(Op op, std::span<const Term> operands);
  Term function(Op op, std::span<const Term> operands);
  Register power(const Term& base, const Term& exponent, DType type);
  Register logistic(Register numerator, Register exponent);

  const char* operation_;
  int input_count_ = 0;
  int length_ = 0;
  const Tensor* operands_[1 + most_program_inputs];
  int loads_[most_program_inputs];  ///< The latest of each input, or -1.
  Instruction instructions_[most_instructions];
};

}  // namespace tenon::detail
