// Notes the ops of a `fuse`, and makes one program of those that its result needs.
#include "tenon/ops/fuse.hpp"

#include <array>
#include <boost/container/small_vector.hpp>

#include "ops/program_builder.hpp"
#include "support/errors.hpp"
#include "support/recycled.hpp"

namespace tenon {
namespace detail {

/// The nodes of one `fuse`, each after its operands.
struct TraceState : Recycled<TraceState> {
  struct Node {
    enum class Kind { tensor, number, op, conversion };

    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): `Trace::run` sets the term.
    explicit Node(Kind own) : kind(own) {}

    Kind kind;
    Op op{};
    DType dtype{};
    bool is_needed = false;
    Tensor tensor;
    Scalar number = false;
    std::size_t operand_count = 0;
    std::array<std::size_t, 3> operands{};
    Term term;
  };
  using Kind = Node::Kind;

  explicit TraceState(TraceState* earlier) : outer(earlier) {}

  /// The trace of this thread that has the id `trace`.
  static TraceState& of(std::uint64_t trace) {
    TraceState* state = latest;
    while (state != nullptr && state->id != trace) state = state->outer;
    if (state == nullptr) throw_foreign();
    return *state;
  }

  [[noreturn]] static void throw_foreign() {
    fail("fuse: a value comes from another call of fuse, or from another thread");
  }

  std::size_t node_of(const Value& value) const {
    if (value.trace() != id) throw_foreign();
    return value.node();
  }

  /// A tensor or a number gets a new node.
  std::size_t node_of(const Argument& operand) {
    if (operand.value != nullptr) return node_of(*operand.value);
    if (operand.tensor != nullptr) {
      nodes.emplace_back(Kind::tensor).tensor = *operand.tensor;
    } else {
      nodes.emplace_back(Kind::number).number = operand.number;
    }
    return nodes.size() - 1;
  }

  Value last() const { return Value(id, nodes.size() - 1); }

  static inline thread_local TraceState* latest = nullptr;

  TraceState* outer;
  std::uint64_t id = next_id();
  boost::container::small_vector<Node, 32> nodes;
};

namespace {

using Kind = TraceState::Kind;

/// No job reads four-bit elements, so they are first copied to a dtype that holds them exactly.
Tensor unpacked(const Tensor& tensor, const Stream& stream) {
  const Tensor* const inputs[] = {&tensor};
  const Call call("fuse", inputs, stream);
  const DType dtype = tensor.dtype();
  return tensor.to(is_floating(dtype) ? DType::bf16 : is_signed(dtype) ? DType::i8 : DType::u8);
}

}  // namespace

Trace::Trace() : state_(new TraceState(TraceState::latest)) { TraceState::latest = state_; }

Trace::~Trace() {
  TraceState** link = &TraceState::latest;
  while (*link != state_) link = &(*link)->outer;  // Python's greenlets may end in any order.
  *link = state_->outer;
  delete state_;
}

std::uint64_t Trace::id() const noexcept { return state_->id; }

Tensor Trace::run(const Value& result, const OpOptions& options) const {
  const std::span nodes(state_->nodes.data(), state_->node_of(result) + 1);
  nodes.back().is_needed = true;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    for (std::size_t i = 0; i < node->operand_count; ++i) {
      nodes[node->operands[i]].is_needed |= node->is_needed;
    }
  }
  ProgramBuilder builder("fuse");
  for (TraceState::Node& node : nodes) {
    if (!node.is_needed) continue;
    Term terms[3];
    for (std::size_t i = 0; i < node.operand_count; ++i) terms[i] = nodes[node.operands[i]].term;
    switch (node.kind) {
      case Kind::tensor:
        if (is_packed(node.tensor.dtype())) node.tensor = unpacked(node.tensor, options.stream);
        node.term = builder.input(node.tensor);
        break;
      case Kind::number: node.term = builder.number(node.number); break;
      case Kind::op: node.term = builder.apply(node.op, terms); break;
      case Kind::conversion:
        node.term = builder.convert(nodes[node.operands[0]].term, node.dtype);
        break;
    }
  }
  return run_program("fuse", builder, nodes.back().term, options);
}

Value trace_input(std::uint64_t trace, const Tensor& tensor) {
  return Value(trace, TraceState::of(trace).node_of(Argument(tensor)));
}

Value trace_op(Op op, std::initializer_list<Argument> operands, const OpOptions& options) {
  if (options.out.defined() || options.stream.defined()) {
    fail("{}: inside fuse, an op has no output or stream; give them to fuse", name_of(op));
  }
  const Argument* traced = operands.begin();
  while (traced->value == nullptr) ++traced;
  TraceState& trace = TraceState::of(traced->value->trace());
  std::size_t positions[3];
  std::size_t count = 0;
  for (const Argument& each : operands) positions[count++] = trace.node_of(each);
  TraceState::Node& node = trace.nodes.emplace_back(Kind::op);
  node.op = op;
  node.operand_count = count;
  for (std::size_t i = 0; i < count; ++i) node.operands[i] = positions[i];
  return trace.last();
}

}  // namespace detail

Value Value::to(DType dtype) const {
  detail::TraceState& trace = detail::TraceState::of(trace_);
  detail::TraceState::Node& node = trace.nodes.emplace_back(detail::Kind::conversion);
  node.dtype = dtype;
  node.operand_count = 1;
  node.operands[0] = node_;
  return trace.last();
}

}  // namespace tenon
