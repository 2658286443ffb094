#include "ops/call.hpp"

#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/plugin/loop_nest.hpp"
#include "transfer/overlap.hpp"

namespace tenon::detail {
namespace {

bool are_the_same_elements(const TensorState& one, const TensorState& other) {
  return one.storage->handle == other.storage->handle && one.offset == other.offset &&
         one.dtype == other.dtype && one.shape == other.shape && one.strides == other.strides;
}

}  // namespace

bool may_overlap(const TensorState& one, const TensorState& other) {
  if (one.numel == 0 || other.numel == 0 || !may_share_memory(*one.storage, *other.storage)) {
    return false;
  }
  return ranges_meet(*one.storage, byte_range(one.location(), one.shape, one.strides.data()),
                     *other.storage,
                     byte_range(other.location(), other.shape, other.strides.data()));
}

double distinct_bytes(Operands operands) {
  double bytes = 0;
  for (const Tensor* operand : operands) {
    if (!operand->defined()) continue;
    const TensorState& state = operand->state();
    bytes += distinct_bytes(state.dtype, state.shape, state.strides.data());
  }
  return bytes;
}

HostCopies::HostCopies(Operands operands, std::size_t outputs, bool updates)
    : outputs_(operands.first(outputs)), copies_(operands.size()) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Tensor& operand = *operands[i];
    pointers_.push_back(&copies_[i]);
    if (!operand.defined()) continue;
    copies_[i] =
        i < outputs && !updates ? empty(operand.shape(), operand.dtype()) : operand.to(Device());
  }
}

void HostCopies::write_back() const {
  for (std::size_t i = 0; i < outputs_.size(); ++i) copy(copies_[i], *outputs_[i]);
}

[[gnu::noinline]] std::vector<RecordedTensor> recorded_operands(Operands operands) {
  std::vector<RecordedTensor> recorded;
  for (const Tensor* operand : operands) recorded.emplace_back(*operand);
  return recorded;
}

[[gnu::noinline]] RestoredOperands::RestoredOperands(std::span<const RecordedTensor> recorded)
    : tensors(recorded.size()) {
  for (std::size_t i = 0; i < recorded.size(); ++i) {
    pointers.push_back(&(tensors[i] = recorded[i].tensor()));
  }
}

void Call::enter(const Stream& stream) {
  if (stream.device() != device()) {
    fail("{}: the stream is of {}, and the tensors are on {}", operation_, stream.device().name(),
         device_.name);
  }
  scope_.emplace(stream);
}

void Call::require_destination(const TensorState& tensor) const {
  require_here(tensor);
  tensor.require_writable(operation_);
  if (tensor.contiguous) return;
  plugin::LoopNest<1> nest;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    nest.add(tensor.shape[axis], [&](int /*operand*/) { return tensor.strides[axis]; });
  }
  nest.sort();
  nest.merge();
  require_distinct_elements({tensor.storage, tensor.dtype, tensor.offset + nest.offsets[0]},
                            std::span(nest.extents, nest.rank), nest.strides[0], operation_);
}

bool Call::can_write(const TensorState& out, DType dtype, OutputSupport support) const {
  if (!out.contiguous && !support.any_layout) return false;
  if (out.dtype != dtype && !(support.any_dtype && is_computable(out.dtype))) return false;
  for (const Tensor* input : inputs_) {
    if (!input->defined() || !may_overlap(input->state(), out)) continue;
    if (!support.in_place || !are_the_same_elements(input->state(), out)) return false;
  }
  return true;
}

Tensor Call::prepare(const Tensor& out, const Shape& shape, DType dtype,
                     OutputSupport support) const {
  if (out.defined()) {
    const TensorState& target = out.state();
    require_destination(target);
    if (target.shape != shape || category_of(target.dtype) < category_of(dtype)) {
      fail("{}: cannot write the result, {}, into {}", operation_, describe(dtype, shape),
           target.text());
    }
    if (can_write(target, dtype, support)) return out;
  }
  return empty_result(shape, dtype, device());
}

Tensor Call::deliver(Tensor result, const Tensor& out) {
  if (!out.defined() || &out.state() == &result.state()) return result;
  copy(result, out);
  return out;
}

void Call::count_fallback(Fallback kind, Operands operands) const {
  if (device_.is_host) fail<std::runtime_error>("{}: the cpu backend declined it", operation_);
  device_.fall_back(kind, operation_,
                    fmt::format("{} to {}", operation_, operands[0]->state().text()));
}

void Call::throw_elsewhere(const TensorState& tensor) const {
  fail("{}: {} is on {}, and {} is on {}; move one with `to`", operation_,
       inputs_[0]->state().text(), device_.name, tensor.text(), tensor.storage->device.name);
}

}  // namespace tenon::detail
