// Runs an elementwise program, and the ops that are one by themselves.
#include "tenon/ops/elementwise.hpp"

#include <algorithm>

#include "ops/map_command.hpp"
#include "ops/program_builder.hpp"
#include "ops/program_cache.hpp"
#include "support/errors.hpp"

namespace tenon::detail {
namespace {

[[noreturn]] void throw_no_broadcast(const char* operation, Operands inputs) {
  for (const Tensor* later : inputs) {
    for (const Tensor* earlier : inputs) {
      const Shape& first = earlier->shape();
      const Shape& second = later->shape();
      const std::size_t rank = std::max(first.size(), second.size());
      for (std::size_t back = 1; back <= std::min(first.size(), second.size()); ++back) {
        const std::int64_t one = first[first.size() - back];
        const std::int64_t other = second[second.size() - back];
        if (one == other || one == 1 || other == 1) continue;
        fail("{}: cannot broadcast {} with {}: axis {} is {} and {}", operation,
             later->state().text(), earlier->state().text(), rank - back, other, one);
      }
    }
  }
  fail("{}: cannot broadcast its inputs", operation);
}

constexpr OutputSupport any_output{.any_layout = true, .any_dtype = true, .in_place = true};

[[gnu::noinline]] Tensor prepare_broadcast(const Call& call, Operands inputs, DType dtype,
                                           const Tensor& out) {
  Shape shape = inputs[0]->state().shape;
  for (const Tensor* input : inputs.subspan(1)) {
    if (!try_broadcast(shape, input->state().shape)) throw_no_broadcast(call.operation(), inputs);
  }
  return call.prepare(out, shape, dtype, any_output);
}

/// As `Call::prepare`, with the shape that the inputs broadcast to.
Tensor prepare_result(const Call& call, Operands inputs, DType dtype, const Tensor& out) {
  const Shape& shape = inputs[0]->state().shape;
  for (const Tensor* input : inputs.subspan(1)) {
    if (input->state().shape != shape) return prepare_broadcast(call, inputs, dtype, out);
  }
  return call.prepare(out, shape, dtype, any_output);
}

using Arguments = std::initializer_list<Argument>;

Term lower(ProgramBuilder& builder, Op op, Arguments operands, const Tensor& out) {
  Term terms[3];
  Term* term = terms;
  for (const Argument& each : operands) {
    *term++ = each.tensor != nullptr ? builder.input(*each.tensor) : builder.number(each.number);
  }
  const Term result = builder.apply(op, terms);
  if (out.defined()) require_numbers_fit(op, terms, out.dtype());
  return result;
}

[[gnu::noinline]] Tensor lower_and_run(Op op, Arguments operands, const OpOptions& options) {
  ProgramBuilder builder(name_of(op));
  return run_program(name_of(op), builder, lower(builder, op, operands, options.out), options);
}

constinit ProgramCache known_programs;

[[gnu::noinline]] Program lower_and_keep(Op op, Arguments operands, DType dtype) {
  ProgramBuilder builder(name_of(op));
  const Term result = lower(builder, op, operands, {});
  builder.finish(result, result.typed.dtype);
  known_programs.add(op, dtype, {result.typed.dtype, builder.instructions()});
  return known_programs.find(op, dtype);
}

/// Whether the program depends only on the op and one dtype. A 0-d tensor may become a constant.
bool are_alike(Operands inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) return false;
    const TensorState& input = inputs[i]->state();
    if (input.rank() == 0 || input.dtype != inputs[0]->state().dtype) return false;
    for (const Tensor* earlier : inputs.first(i)) {
      if (&earlier->state() == &input) return false;
    }
  }
  return true;
}

}  // namespace

Tensor run_program(const char* operation, ProgramBuilder& builder, const Term& value,
                   const OpOptions& options) {
  if (builder.has_scalar_input()) builder.inline_host_scalars();
  const Call call(operation, builder.inputs(), options.stream);
  Tensor result = prepare_result(call, builder.inputs(), value.typed.dtype, options.out);
  if (result.state().numel != 0) {
    builder.finish(value, result.state().dtype);
    call.run<MapCommand>(builder.operands(result), builder.instructions());
  }
  return Call::deliver(std::move(result), options.out);
}

Tensor run_op(Op op, Arguments operands, const OpOptions& options) {
  const Tensor* tensors[4] = {};  // The result, and then the inputs.
  std::size_t count = 1;
  for (const Argument& each : operands) tensors[count++] = each.tensor;
  const Operands inputs(tensors + 1, count - 1);
  if (!are_alike(inputs)) return lower_and_run(op, operands, options);
  const DType dtype = inputs[0]->dtype();
  Program program = known_programs.find(op, dtype);
  if (program.instructions.empty()) program = lower_and_keep(op, operands, dtype);
  if (program.instructions.empty() ||
      (options.out.defined() && options.out.dtype() != program.dtype)) {
    return lower_and_run(op, operands, options);
  }
  const Call call(name_of(op), inputs, options.stream);
  Tensor result = prepare_result(call, inputs, program.dtype, options.out);
  tensors[0] = &result;
  if (result.state().numel != 0) call.run<MapCommand>({tensors, count}, program.instructions);
  return Call::deliver(std::move(result), options.out);
}

}  // namespace tenon::detail
