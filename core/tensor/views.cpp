// The views that pick, reorder or repeat elements.
#include <algorithm>
#include <utility>

#include "support/errors.hpp"
#include "tensor/state.hpp"

namespace tenon {
namespace {

using detail::fail;
using detail::TensorState;
using detail::View;

/// `length` elements along `axis`, the first at `start`.
void narrow(TensorState& view, std::size_t axis, std::int64_t start, std::int64_t length,
            std::int64_t step) {
  if (length > 0) view.offset += start * view.strides[axis];
  if (length > 1) view.strides[axis] *= step;
  view.shape[axis] = length;
  view.numel = 1;
  for (const std::int64_t extent : view.shape) view.numel *= extent;
}

void drop_axis(TensorState& view, std::size_t axis) {
  view.shape.erase(axis);
  view.strides.erase(axis);
}

}  // namespace

Tensor Tensor::slice(std::int64_t axis, std::int64_t start, std::int64_t stop,
                     std::int64_t step) const {
  const TensorState& base = state();
  const std::size_t along = base.axis("slice", axis);
  if (step == 0) fail("slice: the step is 0");
  const std::int64_t extent = base.shape[along];
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const auto resolve = [&](std::int64_t bound) {
    return std::clamp(bound < 0 ? bound + extent : bound, lowest, extent + lowest);
  };
  start = resolve(start);
  const std::int64_t distance = resolve(stop) - start;
  std::int64_t length = std::max<std::int64_t>(step > 0 ? distance : -distance, 0);
  if (length > 0 && step != 1) length = (step > 0 ? distance - 1 : distance + 1) / step + 1;
  View view(base);
  narrow(view.state, along, start, length, step);
  return view.done();
}

Tensor Tensor::select(std::int64_t axis, std::int64_t index) const {
  const TensorState& base = state();
  const std::size_t along = base.axis("select", axis);
  View view(base);
  narrow(view.state, along, base.index("select", along, index), 1, 1);
  drop_axis(view.state, along);
  return view.done();
}

Tensor Tensor::permute(const Shape& axes) const {
  const TensorState& base = state();
  if (axes.size() != base.shape.size()) {
    fail("permute: {} must name each axis of {}", to_string(axes), base.text());
  }
  std::uint64_t seen = 0;
  View view(base);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const std::size_t from = base.distinct_axis("permute", axes, axis, seen);
    view->shape[axis] = base.shape[from];
    view->strides[axis] = base.strides[from];
  }
  return view.done();
}

Tensor Tensor::transpose(std::int64_t first, std::int64_t second) const {
  const TensorState& base = state();
  const std::size_t one = base.axis("transpose", first);
  const std::size_t other = base.axis("transpose", second);
  View view(base);
  std::swap(view->shape[one], view->shape[other]);
  std::swap(view->strides[one], view->strides[other]);
  return view.done();
}

Tensor Tensor::squeeze() const {
  View view(state());
  for (std::size_t axis = view->shape.size(); axis-- > 0;) {
    if (view->shape[axis] == 1) drop_axis(view.state, axis);
  }
  return view.done();
}

Tensor Tensor::squeeze(std::int64_t axis) const {
  if (shape()[state().axis("squeeze", axis)] != 1) {
    fail("squeeze: axis {} of {} does not have extent 1", axis, state().text());
  }
  return select(axis, 0);
}

Tensor Tensor::unsqueeze(std::int64_t axis) const {
  const TensorState& base = state();
  const std::size_t at = base.axis("unsqueeze", axis, 1);
  if (base.rank() == max_rank) fail("unsqueeze: a tensor has at most {} axes", max_rank);
  View view(base);
  view->shape.insert(at, 1);
  view->strides.insert(at, at < base.shape.size() ? base.strides[at] * base.shape[at] : 1);
  return view.done();
}

Tensor Tensor::broadcast_to(const Shape& shape) const {
  const TensorState& base = state();
  if (shape.size() < base.shape.size()) {
    fail("broadcast_to: cannot broadcast {} to {}, which has fewer axes", base.text(),
         to_string(shape));
  }
  View view(base, shape);
  view->numel = detail::checked_numel(shape, base.dtype);
  const std::size_t added = shape.size() - base.shape.size();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t extent = axis < added ? 1 : base.shape[axis - added];
    if (extent != 1 && extent != shape[axis]) {
      fail("broadcast_to: cannot broadcast {} to {}: axis {} is {} and {}", base.text(),
           to_string(shape), axis, extent, shape[axis]);
    }
    view->strides[axis] = extent == 1 ? 0 : base.strides[axis - added];
  }
  return view.done();
}

Tensor Tensor::flip(const Shape& axes) const {
  std::uint64_t seen = 0;
  View view(state());
  for (std::size_t position = 0; position < axes.size(); ++position) {
    const std::size_t axis = state().distinct_axis("flip", axes, position, seen);
    narrow(view.state, axis, view->shape[axis] - 1, view->shape[axis], -1);
  }
  return view.done();
}

Tensor Tensor::read_only() const {
  View view(state());
  view->read_only = true;
  return view.done();
}

std::vector<Tensor> Tensor::split(std::int64_t size, std::int64_t axis) const {
  if (size <= 0) fail("split: the size of a piece must be positive, not {}", size);
  const std::int64_t extent = shape()[state().axis("split", axis)];
  std::vector<std::int64_t> sizes(extent / size, size);
  if (extent % size != 0 || extent == 0) sizes.push_back(extent % size);
  return split_with_sizes(sizes, axis);
}

std::vector<Tensor> Tensor::split_with_sizes(const Shape& sizes, std::int64_t axis) const {
  const std::int64_t extent = shape()[state().axis("split", axis)];
  std::vector<Tensor> pieces;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > extent - start) break;
    pieces.push_back(slice(axis, start, start + size));
    start += size;
  }
  if (start != extent || pieces.size() != sizes.size()) {
    fail("split: sizes {} do not add up to axis {} of {}", to_string(sizes), axis, state().text());
  }
  return pieces;
}

}  // namespace tenon
