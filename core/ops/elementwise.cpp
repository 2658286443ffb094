// Runs an elementwise program, and the ops that are one by themselves.
#include "tenon/ops/elementwise.hpp"

#include <algorithm>
#include <optional>

#include "ops/program_builder.hpp"
#include "support/errors.hpp"
#include "tenon/plugin/loop_nest.hpp"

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

union MapInputs {
  MapInputs() {}  // NOLINT(modernize-use-equals-default): that would clear every element.
  Elements all[most_program_inputs];
};

class MapCommand : public OpCommand<MapCommand, 1 + most_program_inputs> {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the arrays are filled as they are used.
  MapCommand(Operands operands, std::span<const Instruction> program)
      : OpCommand(operands), nest_(operand_count), length_(static_cast<int>(program.size())) {
    std::ranges::copy(program, program_);
    const TensorState& output = operands[0]->state();
    bool is_one_run = true;
    for (const Tensor* operand : operands) {
      is_one_run &= operand->state().contiguous && operand->state().numel == output.numel;
    }
    if (is_one_run) {
      nest_.add(output.numel, [](int /*operand*/) { return 1; });
    } else {
      const std::size_t rank = output.shape.size();
      for (std::size_t axis = 0; axis < rank; ++axis) {
        nest_.add(output.shape[axis],
                  [&](int i) { return broadcast_stride(operands[i]->state(), rank, axis); });
      }
      nest_.sort();
    }
    nest_.merge();
  }

  /// `inputs` lasts until the end of the statement that runs the job.
  MapJob job(MapInputs&& inputs = {}) const {
    for (int i = 1; i < operand_count; ++i) inputs.all[i - 1] = nest_.elements(i, elements(i));
    return {.context = {},
            .shape = nest_.shape(),
            .output = nest_.elements(0, elements(0)),
            .input_count = operand_count - 1,
            .instruction_count = length_,
            .inputs = inputs.all,
            .instructions = program_};
  }

 private:
  plugin::LoopNest<1 + most_program_inputs> nest_;
  int length_;
  Instruction program_[most_instructions];
};

}  // namespace

Tensor run_program(const char* operation, ProgramBuilder& builder, const Term& value,
                   const OpOptions& options) {
  if (builder.has_scalar_input()) builder.inline_host_scalars();
  const Operands inputs = builder.inputs();
  const Call call(operation, inputs, options.stream);
  // Mostly the shapes are equal, and none has to be built.
  std::optional<Shape> widened;
  for (const Tensor* input : inputs.subspan(1)) {
    if (input->state().shape == inputs[0]->state().shape) continue;
    if (!widened) widened = inputs[0]->state().shape;
    if (!try_broadcast(*widened, input->state().shape)) throw_no_broadcast(operation, inputs);
  }
  const Shape& shape = widened ? *widened : inputs[0]->state().shape;
  Tensor result = call.prepare(options.out, shape, value.typed.dtype,
                               {.any_layout = true, .any_dtype = true, .in_place = true});
  if (result.state().numel != 0) {
    builder.finish(value, result.state().dtype);
    call.run<MapCommand>(builder.operands(result), builder.instructions());
  }
  return Call::deliver(std::move(result), options.out);
}

Tensor run_op(Op op, std::initializer_list<Argument> operands, const OpOptions& options) {
  const char* const operation = name_of(op);
  ProgramBuilder builder(operation);
  Term terms[3];
  Term* term = terms;
  for (const Argument& each : operands) {
    *term++ = each.tensor != nullptr ? builder.input(*each.tensor) : builder.number(each.number);
  }
  const Term result = builder.apply(op, terms);
  if (options.out.defined()) require_numbers_fit(op, terms, options.out.dtype());
  return run_program(operation, builder, result, options);
}

}  // namespace tenon::detail
