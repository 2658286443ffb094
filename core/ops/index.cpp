#include "tenon/ops/index.hpp"

#include "ops/call.hpp"
#include "support/errors.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::elements_of;
using detail::fail;
using detail::Operands;
using detail::TensorState;

/// How the axes of the plain tensor line up with those of the other two.
struct Pairing {
  std::size_t axis;  ///< Of the indexed tensor.
  bool by_element;   ///< The indices have the plain tensor's shape; else they stand in for `axis`.
  bool scatters;
};

Status submit(IIndex& family, Pairing pairing, Operands operands, const JobContext& context,
              Message* message) {
  const Tensor& plain_tensor = *operands[pairing.scatters ? 2 : 0];
  const Tensor& indexed_tensor = *operands[pairing.scatters ? 0 : 2];
  const TensorState& plain = plain_tensor.state();
  const TensorState& indices = operands[1]->state();
  const TensorState& indexed = indexed_tensor.state();
  const std::size_t first = pairing.axis;
  const std::size_t end = first + 1 + plain.shape.size() - indexed.shape.size();
  plugin::LoopNest<3> nest;
  for (std::size_t axis = 0; axis < plain.shape.size(); ++axis) {
    const bool is_picked = axis >= first && axis < end;
    nest.add(plain.shape[axis], [&](int operand) -> std::int64_t {
      if (operand == 0) return plain.strides[axis];
      if (operand == 2)
        return is_picked ? 0 : indexed.strides[axis < first ? axis : axis + 1 + first - end];
      if (pairing.by_element) return indices.strides[axis];
      return is_picked ? indices.strides[axis - first] : 0;
    });
  }
  nest.sort();
  nest.merge();
  const IndexJob job{.context = context,
                     .scatters = pairing.scatters,
                     .shape = nest.shape(),
                     .plain = nest.elements(0, elements_of(plain_tensor)),
                     .indices = nest.elements(1, elements_of(*operands[1])),
                     .indexed = nest.elements(2, elements_of(indexed_tensor)),
                     .extent = indexed.shape[first],
                     .stride = indexed.strides[first]};
  return family.index(&job, message);
}

/// Returns the axis.
std::size_t check(const char* operation, const TensorState& indexed, std::int64_t axis,
                  const TensorState& indices) {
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

/// `operands` are the destination, the indices and the source.
void move(const Call& call, Pairing pairing, Operands operands) {
  if (operands[pairing.scatters ? 2 : 0]->numel() == 0) return;
  call.run<IIndex>(
      operands, 1,
      [&](IIndex& family, Operands on, const JobContext& context, Message* message) {
        return submit(family, pairing, on, context, message);
      },
      pairing.scatters);
}

/// `shape`, with the axes of `indices` in the place of `axis`. A scalar counts as one index.
Shape selected_shape(Shape shape, std::size_t axis, const Shape& indices) {
  shape[axis] = indices.empty() ? 1 : indices.back();
  for (std::size_t i = 0; i + 1 < indices.size(); ++i) shape.insert(axis + i, indices[i]);
  return shape;
}

Tensor pick(const char* operation, bool by_element, const Tensor& input, std::int64_t axis,
            const Tensor& indices, const OpOptions& options) {
  const TensorState& in = input.state();
  const TensorState& at = indices.state();
  const Tensor* const inputs[] = {&input, &indices};
  const Call call(operation, inputs, options.stream);
  const std::size_t along = check(operation, in, axis, at);
  bool fits = !by_element || at.rank() == in.rank();
  for (std::size_t i = 0; by_element && fits && i < at.shape.size(); ++i) {
    fits = i == along || at.shape[i] <= in.shape[i];
  }
  if (!fits) {
    fail("gather: the indices, {}, must have the rank of {}, and but for axis {} be no longer",
         at.text(), in.text(), along);
  }
  Tensor result =
      call.prepare(options.out, by_element ? at.shape : selected_shape(in.shape, along, at.shape),
                   in.dtype, {.any_layout = true});
  const Tensor* const operands[] = {&result, &indices, &input};
  move(call, {along, by_element, false}, operands);
  return Call::deliver(std::move(result), options.out);
}

}  // namespace

Tensor index_select(const Tensor& input, std::int64_t axis, const Tensor& indices,
                    const OpOptions& options) {
  return pick("index_select", false, input, axis, indices, options);
}

Tensor gather(const Tensor& input, std::int64_t axis, const Tensor& indices,
              const OpOptions& options) {
  return pick("gather", true, input, axis, indices, options);
}

void index_copy(const Tensor& destination, std::int64_t axis, const Tensor& indices,
                const Tensor& source, const Stream& stream) {
  const TensorState& to = destination.state();
  const Tensor* const inputs[] = {&destination, &indices, &source};
  const Call call("index_copy", inputs, stream);
  const std::size_t along = check("index_copy", to, axis, indices.state());
  call.require_destination(to);
  const Shape shape = selected_shape(to.shape, along, indices.shape());
  if (source.shape() != shape || source.dtype() != to.dtype) {
    fail("index_copy: the source is {}, and these indices into {} need {}", source.state().text(),
         to.text(), describe(to.dtype, shape));
  }
  const auto apart = [&](const Tensor& input) {
    return detail::may_overlap(input.state(), to) ? input.clone() : input;
  };
  const Tensor at = apart(indices);
  const Tensor from = apart(source);
  const Tensor* const operands[] = {&destination, &at, &from};
  move(call, {along, false, true}, operands);
}

}  // namespace tenon
