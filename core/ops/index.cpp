#include "tenon/ops/index.hpp"

#include "ops/call.hpp"
#include "ops/indices.hpp"
#include "support/errors.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;
using detail::Operands;
using detail::TensorState;

/// How the axes of the plain tensor line up with those of the other two.
struct IndexMode {
  std::size_t axis;  ///< Of the indexed tensor.
  bool by_element;   ///< The indices have the plain tensor's shape; else they stand in for `axis`.
  bool scatters;
};

/// The operands are the destination, the indices and the source.
class IndexCommand : public detail::OpCommand<IndexCommand, 3> {
 public:
  static constexpr bool checks_indices = true;

  IndexCommand(Operands operands, IndexMode mode) : OpCommand(operands), scatters_(mode.scatters) {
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

  IndexJob job() const {
    return {.context = {},
            .scatters = scatters_,
            .shape = nest_.shape(),
            .plain = nest_.elements(0, elements(scatters_ ? 2 : 0)),
            .indices = nest_.elements(1, elements(1)),
            .indexed = nest_.elements(2, elements(scatters_ ? 0 : 2)),
            .extent = extent_,
            .stride = stride_};
  }

 private:
  bool scatters_;
  plugin::LoopNest<3> nest_;
  std::int64_t extent_;
  std::int64_t stride_;
};

Tensor read_by_index(const char* operation, bool by_element, const Tensor& input, std::int64_t axis,
                     const Tensor& indices, const OpOptions& options) {
  const TensorState& in = input.state();
  const TensorState& at = indices.state();
  const Tensor* const inputs[] = {&input, &indices};
  const Call call(operation, inputs, options.stream);
  const std::size_t along = detail::check_indices(operation, in, axis, at);
  bool fits = !by_element || at.rank() == in.rank();
  for (std::size_t i = 0; by_element && fits && i < at.shape.size(); ++i) {
    fits = i == along || at.shape[i] <= in.shape[i];
  }
  if (!fits) {
    fail("gather: the indices, {}, must have the rank of {}, and but for axis {} be no longer",
         at.text(), in.text(), along);
  }
  Tensor result = call.prepare(
      options.out, by_element ? at.shape : detail::selected_shape(in.shape, along, at.shape),
      in.dtype, {.any_layout = true});
  const Tensor* const operands[] = {&result, &indices, &input};
  if (result.numel() != 0) call.run<IndexCommand>(operands, IndexMode{along, by_element, false});
  return Call::deliver(std::move(result), options.out);
}

}  // namespace

std::size_t detail::check_indices(const char* operation, const TensorState& indexed,
                                  std::int64_t axis, const TensorState& indices) {
  if (is_packed(indexed.dtype)) {
    fail("{}: the elements of {} are not whole bytes; bitcast it to u8", operation, indexed.text());
  }
  if (indices.dtype != DType::i32 && indices.dtype != DType::i64) {
    fail("{}: the indices are {}, and must be i32 or i64", operation, indices.text());
  }
  const std::size_t along = indexed.axis(operation, axis);
  if (indexed.shape[along] == 0 && indices.numel != 0) {
    fail("{}: every index is out of range for axis {} of {}", operation, along, indexed.text());
  }
  return along;
}

Shape detail::selected_shape(Shape shape, std::size_t axis, const Shape& indices) {
  shape[axis] = indices.empty() ? 1 : indices.back();
  for (std::size_t i = 0; i + 1 < indices.size(); ++i) shape.insert(axis + i, indices[i]);
  return shape;
}

Tensor index_select(const Tensor& input, std::int64_t axis, const Tensor& indices,
                    const OpOptions& options) {
  return read_by_index("index_select", false, input, axis, indices, options);
}

Tensor gather(const Tensor& input, std::int64_t axis, const Tensor& indices,
              const OpOptions& options) {
  return read_by_index("gather", true, input, axis, indices, options);
}

void index_copy(const Tensor& destination, std::int64_t axis, const Tensor& indices,
                const Tensor& source, const Stream& stream) {
  const TensorState& to = destination.state();
  const Tensor* const inputs[] = {&destination, &indices, &source};
  const Call call("index_copy", inputs, stream);
  const std::size_t along = detail::check_indices("index_copy", to, axis, indices.state());
  call.require_destination(to);
  const Shape shape = detail::selected_shape(to.shape, along, indices.shape());
  if (source.shape() != shape || source.dtype() != to.dtype) {
    fail("index_copy: the source is {}, and these indices into {} need {}", source.state().text(),
         to.text(), describe(to.dtype, shape));
  }
  const auto unaliased = [&](const Tensor& input) {
    return detail::may_overlap(input.state(), to) ? input.clone() : input;
  };
  const Tensor at = unaliased(indices);
  const Tensor from = unaliased(source);
  const Tensor* const operands[] = {&destination, &at, &from};
  if (source.numel() != 0) call.run<IndexCommand>(operands, IndexMode{along, false, true});
}

}  // namespace tenon
