#include "tenon/create.hpp"

#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/plugin/errors.hpp"
#include "tensor/state.hpp"

namespace tenon {
namespace {

/// `tag` is `TensorBuffer::Uninitialized`, or nothing for zero bits.
template <class... Tag>
Tensor allocate(const Shape& shape, DType dtype, Device device, const ResourcePtr& resource,
                Tag... tag) try {
  detail::TensorState& state = *new detail::TensorState(shape, dtype);
  Tensor tensor(state);
  state.storage = new detail::Storage(device, tag..., state.numel, dtype, device, resource);
  return tensor;
} catch (const OutOfMemory& error) {
  detail::fail<OutOfMemory>("{}: {}", describe(dtype, shape), error.what());
}

}  // namespace

Tensor empty(const Shape& shape, DType dtype, Device device, const ResourcePtr& resource) {
  return allocate(shape, dtype, device, resource, TensorBuffer::Uninitialized{});
}

Tensor zeros(const Shape& shape, DType dtype, Device device, const ResourcePtr& resource) {
  return allocate(shape, dtype, device, resource);
}

Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype, Device device,
            const ResourcePtr& resource) {
  Tensor tensor = empty(shape, dtype.value_or(value.dtype()), device, resource);
  fill(tensor, value);
  return tensor;
}

Tensor detail::from_values(const void* values, std::size_t count, DType dtype, const Shape& shape,
                           Device device) {
  const auto needed = static_cast<std::size_t>(checked_numel(shape, dtype));
  if (count != needed) {
    fail("from_values: {} needs {} values, and got {}", describe(dtype, shape), needed, count);
  }
  Tensor tensor = empty(shape, dtype, device);
  copy(wrap(values, shape, dtype), tensor);
  return tensor;
}

}  // namespace tenon
