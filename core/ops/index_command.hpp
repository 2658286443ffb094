// The commands of the ops that pick and place by index.
#pragma once

#include "ops/call.hpp"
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
  template <class Job>
  Job with_operands(Job job) const {
    job.shape = nest_.shape();
    job.plain = nest_.elements(0, this->elements(scatters_ ? 2 : 0));
    job.indices = nest_.elements(1, this->elements(1));
    job.indexed = nest_.elements(2, this->elements(scatters_ ? 0 : 2));
    job.extent = extent_;
    job.stride = stride_;
    return job;
  }

 private:
  bool scatters_;
  plugin::LoopNest<3> nest_;
  std::int64_t extent_;
  std::int64_t stride_;
};

struct IndexCommand : IndexedCommand<IndexCommand> {
  using IndexedCommand::IndexedCommand;

  IndexJob job() const {
    IndexJob job;
    job.scatters = updates_outputs();
    return with_operands(job);
  }
};

/// `input`, or a copy of it if writing `destination` could change it.
inline Tensor apart_from(const Tensor& destination, const Tensor& input) {
  return may_overlap(input.state(), destination.state()) ? input.clone() : input;
}

}  // namespace tenon::detail
