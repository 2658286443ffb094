// The commands of the ops that pick and place by index.
#pragma once

#include "ops/call.hpp"
#include "ops/maybe_owned.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon::detail {

/// How the axes of the plain tensor line up with those of the other two.
struct IndexMode {
  std::size_t axis;  ///< Of the indexed tensor.
  bool by_element;   ///< The indices have the plain tensor's shape; else they stand in for `axis`.
  bool scatters;
};

/// The operands are the destination, the indices and the source.
template <class Derived>
class IndexedCommand : public OpCommand<Derived, 3> {
 public:
  static constexpr bool checks_indices = true;

  IndexedCommand(Operands operands, IndexMode mode)
      : OpCommand<Derived, 3>(operands), scatters_(mode.scatters) {
    const TensorState& plain = operands[scatters_ ? 2 : 0]->state();
    const TensorState& indices = operands[1]->state();
    const TensorState& indexed = operands[scatters_ ? 0 : 2]->state();
    const std::size_t first = mode.axis;
    const std::size_t end = first + 1 + plain.shape.size() - indexed.shape.size();
    for (std::size_t axis = 0; axis < plain.shape.size(); ++axis) {
      const bool is_picked = axis >= first && axis < end;
      nest_.add(plain.shape[axis], [&](int operand) -> std::int64_t {
        if (operand == 0) return plain.strides[axis];
        if (operand == 2)
          return is_picked ? 0 : indexed.strides[axis < first ? axis : axis + 1 + first - end];
        if (mode.by_element) return indices.strides[axis];
        return is_picked ? indices.strides[axis - first] : 0;
      });
    }
    nest_.sort();
    nest_.merge();
    extent_ = indexed.shape[first];
    stride_ = indexed.strides[first];
  }

  bool updates_outputs() const { return scatters_; }

 protected:
  /// `modes` are the job's fields between its context and its shape.
  template <class Job>
  Job job_with(auto... modes) const {
    const auto operand = [&](int place, int tensor) {
      return nest_.elements(place, this->elements(tensor));
    };
    return {sizeof(Job),
            {},
            modes...,
            nest_.shape(),
            operand(0, scatters_ ? 2 : 0),
            operand(1, 1),
            operand(2, scatters_ ? 0 : 2),
            extent_,
            stride_};
  }

 private:
  bool scatters_;
  plugin::LoopNest<3> nest_;
  std::int64_t extent_;
  std::int64_t stride_;
};

struct IndexCommand : IndexedCommand<IndexCommand> {
  using IndexedCommand::IndexedCommand;

  IndexJob job() const { return job_with<IndexJob>(updates_outputs()); }
};

/// `input`, or a copy of it if writing `destination` could change it.
inline MaybeOwned apart_from(const Tensor& destination, const Tensor& input) {
  if (may_overlap(input.state(), destination.state())) return input.clone();
  return input;
}

/// As in PyTorch, the index ops take a 0-d tensor as one with an axis of extent 1.
inline Tensor with_an_axis(const Tensor& tensor) {
  return tensor.rank() == 0 ? tensor.unsqueeze(0) : tensor;
}

/// For an op with a 0-d operand. `write` repeats the call with axes, into the tensor that it gets.
Tensor write_with_an_axis(const Call& call, const Tensor& out, const Shape& shape, DType dtype,
                          auto write) {
  Tensor result = call.prepare(out, shape, dtype, {.any_layout = true, .in_place = true});
  write(with_an_axis(result));
  return Call::deliver(std::move(result), out);
}

}  // namespace tenon::detail
