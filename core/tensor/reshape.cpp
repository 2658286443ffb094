// The views that regroup elements: `view`, `reshape`, `flatten` and `bitcast`.
#include "platform/compiler.hpp"
#include "support/errors.hpp"
#include "tensor/state.hpp"

namespace tenon {
namespace {

using detail::fail;
using detail::TensorState;
using detail::View;

/// Resolves an extent of -1, and checks that the number of elements stays.
void fit_shape(const char* operation, const TensorState& base, const Shape& asked, Shape& shape) {
  std::int64_t* inferred = nullptr;
  for (std::int64_t& extent : shape) {
    if (extent != -1) continue;
    if (inferred != nullptr)
      fail("{}: only one extent of {} may be -1", operation, to_string(asked));
    inferred = &extent;
    extent = 1;
  }
  const std::int64_t given = detail::checked_numel(shape, base.dtype);
  const bool fits =
      inferred == nullptr ? given == base.numel : given != 0 && base.numel % given == 0;
  if (!fits) {
    fail("{}: the {} elements of {} do not make the shape {}", operation, base.numel, base.text(),
         to_string(asked));
  }
  if (inferred != nullptr) *inferred = base.numel / given;
}

/// Walks both shapes from the last axis. A new axis must lie within one evenly spaced run of old
/// ones; false if one does not.
bool regroup_strides(const TensorState& base, const Shape& shape, Shape& strides) {
  std::size_t old_axis = base.shape.size();
  std::int64_t stride = 1;     // Of the next new axis.
  std::int64_t run_end = 1;    // The stride that an old axis needs to continue the run.
  std::int64_t old_count = 1;  // The elements that the walked axes of each shape cover.
  std::int64_t new_count = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t covered = new_count;
    new_count *= shape[axis];
    while (old_count < new_count) {
      const std::int64_t extent = base.shape[--old_axis];
      if (extent == 1) continue;
      if (old_count == covered) {
        stride = base.strides[old_axis];
      } else if (base.strides[old_axis] != run_end) {
        return false;
      }
      old_count *= extent;
      run_end = base.strides[old_axis] * extent;
    }
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return true;
}

/// Undefined if the elements would have to move.
Tensor try_view(const char* operation, const TensorState& base, const Shape& shape) {
  View view(base, shape);
  fit_shape(operation, base, shape, view->shape);
  if (base.contiguous) {
    detail::set_row_major(view->shape, view->strides);
  } else if (!regroup_strides(base, view->shape, view->strides)) {
    return {};
  }
  return view.done();
}

}  // namespace

Tensor Tensor::view(const Shape& shape) const {
  Tensor result = try_view("view", state(), shape);
  if (!result.defined()) {
    fail("view: {} with strides {} cannot be seen as {}; reshape copies when it must",
         state().text(), to_string(strides()), to_string(shape));
  }
  return result;
}

Tensor Tensor::reshape(const Shape& shape) const {
  Tensor result = try_view("reshape", state(), shape);
  return result.defined() ? result : clone().view(shape);
}

Tensor Tensor::flatten(std::int64_t first, std::int64_t last) const {
  const TensorState& base = state();
  const int extra = base.rank() == 0 ? 1 : 0;
  const std::size_t begin = base.axis("flatten", first, extra);
  const std::size_t end = base.axis("flatten", last, extra);
  if (begin > end) fail("flatten: axis {} of {} comes after axis {}", first, base.text(), last);
  Shape shape = base.rank() == 0 ? Shape{1} : base.shape;
  for (std::size_t axis = end; axis > begin; --axis) {
    shape[axis - 1] *= shape[axis];
    shape.erase(axis);
  }
  return reshape(shape);
}

Tensor Tensor::bitcast(DType dtype) const {
  const TensorState& base = state();
  if (!is_known(dtype)) fail("bitcast: {} is not a dtype", static_cast<int>(dtype));
  View view(base);
  view->dtype = dtype;
  const int from_bits = bits_of(base.dtype);
  const int to_bits = bits_of(dtype);
  if (from_bits == to_bits) return view.done();

  const auto refuse = [&](const char* reason) {
    fail("bitcast: cannot see {} with strides {} and offset {} as {}: {}", base.text(),
         to_string(base.strides), base.offset, name_of(dtype), reason);
  };
  if (base.rank() == 0) refuse("it has no last axis to resize");
  const std::size_t last = base.shape.size() - 1;
  const bool is_empty = base.numel == 0;
  if (base.shape[last] > 1 && base.strides[last] != 1 && !is_empty) {
    refuse("its last axis is not contiguous");
  }
  const auto rescale = [&](std::int64_t count, bool matters) {
    if (from_bits < to_bits) {
      if (matters && count % (to_bits / from_bits) != 0) refuse("it does not divide evenly");
      return count / (to_bits / from_bits);
    }
    if (platform::multiply_overflows<std::int64_t>(count, from_bits / to_bits, count))
      refuse("its size overflows");
    return count;
  };
  view->offset = rescale(base.offset, !is_empty);
  for (std::size_t axis = 0; axis < last; ++axis) {
    view->strides[axis] = rescale(base.strides[axis], base.shape[axis] > 1 && !is_empty);
  }
  view->shape[last] = rescale(base.shape[last], true);
  view->strides[last] = 1;
  view->numel = detail::checked_numel(view->shape, dtype);
  return view.done();
}

}  // namespace tenon
