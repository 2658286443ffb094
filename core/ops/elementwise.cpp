// Runs elementwise ops: one at once, or those that `fuse` has noted.
#include "tenon/ops/elementwise.hpp"

#include <algorithm>
#include <array>
#include <forward_list>
#include <optional>
#include <vector>

#include "ops/program_builder.hpp"
#include "support/errors.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon {
namespace detail {

/// The ops of one `fuse`, each after its operands.
class Trace {
 public:
  struct Node {
    enum class Kind { tensor, number, op, conversion };

    Kind kind;
    Tensor tensor{};
    Scalar number = false;
    Op op{};
    DType dtype{};
    std::size_t operand_count = 0;
    std::array<std::size_t, 3> operands{};
  };

  Trace() { nodes.reserve(16); }

  std::size_t add(Node node) {
    nodes.push_back(std::move(node));
    return nodes.size() - 1;
  }

  void require_own(const Value& value) const {
    if (value.trace().get() != this) fail("fuse: a value comes from another call of fuse");
  }

  std::vector<Node> nodes;
};

namespace {

using Kind = Trace::Node::Kind;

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

/// No job reads four-bit elements, so they are first copied to a dtype that holds them exactly.
Tensor unpacked(const Tensor& tensor, const Stream& stream) {
  const Tensor* const inputs[] = {&tensor};
  const Call call("fuse", inputs, stream);
  const DType dtype = tensor.dtype();
  return tensor.to(is_floating(dtype) ? DType::bf16 : is_signed(dtype) ? DType::i8 : DType::u8);
}

}  // namespace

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

std::shared_ptr<Trace> start_trace() { return std::make_shared<Trace>(); }

Value trace_input(const std::shared_ptr<Trace>& trace, const Tensor& tensor) {
  return {trace, trace->add({.kind = Kind::tensor, .tensor = tensor})};
}

Value trace_op(Op op, std::initializer_list<Argument> operands, const OpOptions& options) {
  if (options.out.defined() || options.stream.defined()) {
    fail("{}: inside fuse, an op has no output or stream; give them to fuse", name_of(op));
  }
  const Argument* traced = operands.begin();
  while (traced->value == nullptr) ++traced;
  const std::shared_ptr<Trace>& trace = traced->value->trace();
  Trace::Node node{.kind = Kind::op, .op = op};
  for (const Argument& each : operands) {
    if (each.value != nullptr) trace->require_own(*each.value);
    node.operands[node.operand_count++] =
        each.value != nullptr    ? each.value->node()
        : each.tensor != nullptr ? trace->add({.kind = Kind::tensor, .tensor = *each.tensor})
                                 : trace->add({.kind = Kind::number, .number = each.number});
  }
  return {trace, trace->add(std::move(node))};
}

Tensor run_trace(const Trace& trace, const Value& result, const OpOptions& options) {
  trace.require_own(result);
  struct Lowered {
    bool is_needed = false;
    Term term{};
  };
  std::vector<Lowered> lowered(result.node() + 1);
  lowered.back().is_needed = true;
  for (std::size_t i = lowered.size(); i-- > 0;) {
    const Trace::Node& node = trace.nodes[i];
    for (std::size_t j = 0; j < node.operand_count; ++j) {
      lowered[node.operands[j]].is_needed |= lowered[i].is_needed;
    }
  }
  ProgramBuilder builder("fuse");
  std::forward_list<Tensor> copies;
  const auto readable = [&](const Tensor& tensor) -> const Tensor& {
    if (!is_packed(tensor.dtype())) return tensor;
    return copies.emplace_front(unpacked(tensor, options.stream));
  };
  for (std::size_t i = 0; i < lowered.size(); ++i) {
    if (!lowered[i].is_needed) continue;
    const Trace::Node& node = trace.nodes[i];
    Term terms[3];
    for (std::size_t j = 0; j < 3; ++j) terms[j] = lowered[node.operands[j]].term;
    switch (node.kind) {
      case Kind::tensor: lowered[i].term = builder.input(readable(node.tensor)); break;
      case Kind::number: lowered[i].term = builder.number(node.number); break;
      case Kind::op: lowered[i].term = builder.apply(node.op, terms); break;
      case Kind::conversion: lowered[i].term = builder.convert(terms[0], node.dtype); break;
    }
  }
  return run_program("fuse", builder, lowered.back().term, options);
}

}  // namespace detail

Value Value::to(DType dtype) const {
  return {trace_, trace_->add({.kind = detail::Kind::conversion,
                               .dtype = dtype,
                               .operand_count = 1,
                               .operands = {node_}})};
}

}  // namespace tenon
