#include "tenon/ops/index.hpp"

#include "ops/index_command.hpp"
#include "ops/indices.hpp"
#include "support/errors.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::IndexCommand;
using detail::IndexMode;
using detail::MaybeOwned;
using detail::TensorState;
using detail::with_an_axis;

Tensor read_by_index(const char* operation, bool by_element, const Tensor& input, std::int64_t axis,
                     const Tensor& indices, const OpOptions& options) {
  const TensorState& in = input.state();
  const TensorState& at = indices.state();
  const Tensor* const inputs[] = {&input, &indices};
  const Call call(operation, inputs, options.stream);
  if (in.rank() == 0 || (by_element && at.rank() == 0)) {
    if (!by_element && (at.numel != 1 || at.rank() > 1)) {
      detail::fail("{}: {} takes just one index, and got {}", operation, in.text(), at.text());
    }
    return detail::write_with_an_axis(call, options.out, by_element ? at.shape : in.shape, in.dtype,
                                      [&](const Tensor& out) {
                                        read_by_index(operation, by_element, with_an_axis(input),
                                                      axis, with_an_axis(indices), {.out = out});
                                      });
  }
  const std::size_t along = detail::check_indices(operation, in, axis, at);
  if (by_element) detail::require_within(operation, at, in, along);
  Tensor result = call.prepare(
      options.out, by_element ? at.shape : detail::selected_shape(in.shape, along, at.shape),
      in.dtype, {.any_layout = true});
  const Tensor* const operands[] = {&result, &indices, &input};
  if (result.numel() != 0) call.run<IndexCommand>(operands, IndexMode{along, by_element, false});
  return Call::deliver(std::move(result), options.out);
}

}  // namespace

void detail::require_index_dtype(const char* operation, const TensorState& indices) {
  if (indices.dtype == DType::i32 || indices.dtype == DType::i64) return;
  fail("{}: the indices are {}, and must be i32 or i64", operation, indices.text());
}

std::size_t detail::check_indices(const char* operation, const TensorState& indexed,
                                  std::int64_t axis, const TensorState& indices) {
  if (is_packed(indexed.dtype)) {
    fail("{}: the elements of {} are not whole bytes; bitcast it to u8", operation, indexed.text());
  }
  require_index_dtype(operation, indices);
  const std::size_t along = indexed.axis(operation, axis);
  if (indexed.shape[along] == 0 && indices.numel != 0) {
    fail("{}: every index is out of range for axis {} of {}", operation, along, indexed.text());
  }
  return along;
}

void detail::require_within(const char* operation, const TensorState& indices,
                            const TensorState& tensor, std::optional<std::size_t> free_axis) {
  bool fits = indices.rank() == tensor.rank();
  for (std::size_t i = 0; fits && i < indices.shape.size(); ++i) {
    fits = i == free_axis || indices.shape[i] <= tensor.shape[i];
  }
  if (fits) return;
  fail("{}: the indices, {}, must have the rank of {}, and {}be no longer", operation,
       indices.text(), tensor.text(), free_axis ? fmt::format("but for axis {} ", *free_axis) : "");
}

void detail::require_slices(const char* operation, const TensorState& source,
                            const TensorState& indexed, std::size_t axis,
                            const TensorState& indices) {
  const Shape shape = selected_shape(indexed.shape, axis, indices.shape);
  if (source.shape == shape && source.dtype == indexed.dtype) return;
  fail("{}: the source is {}, and these indices into {} need {}{}", operation, source.text(),
       indexed.text(), describe(indexed.dtype, shape),
       source.shape == shape ? "; convert it with `to`" : "");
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
  if (destination.rank() == 0 || source.rank() == 0) {
    return index_copy(with_an_axis(destination), axis, indices, with_an_axis(source), stream);
  }
  const TensorState& to = destination.state();
  const Tensor* const inputs[] = {&destination, &indices, &source};
  const Call call("index_copy", inputs, stream);
  const std::size_t along = detail::check_indices("index_copy", to, axis, indices.state());
  call.require_destination(to);
  detail::require_slices("index_copy", source.state(), to, along, indices.state());
  const MaybeOwned at = detail::apart_from(destination, indices);
  const MaybeOwned from = detail::apart_from(destination, source);
  const Tensor* const operands[] = {&destination, at.get(), from.get()};
  if (source.numel() != 0) call.run<IndexCommand>(operands, IndexMode{along, false, true});
}

}  // namespace tenon
