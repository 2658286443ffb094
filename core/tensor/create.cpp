#include "tenon/create.hpp"

#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/plugin/errors.hpp"
#include "tensor/state.hpp"
#include "transfer/router.hpp"

namespace tenon {
namespace {

Tensor allocate(const Shape& shape, DType dtype, Device device, const ResourcePtr& resource,
                bool zeroed) try {
  detail::TensorState& state = *new detail::TensorState(shape, dtype);
  Tensor tensor(state);
  const std::int64_t bytes = detail::bytes_of(dtype, 0, state.numel - 1).end;
  state.storage = detail::Storage::allocate(device.state(), resource, bytes, zeroed).release();
  if (zeroed) {
    detail::clear(*state.storage, bytes);
  } else if (is_packed(dtype) && state.numel % 2 != 0 && device.state().is_host) {
    // Writes keep the spare nibble, which must not carry old data out through `bytes()`.
    static_cast<unsigned char*>(state.storage->handle)[bytes - 1] = 0;
  }
  return tensor;
} catch (const OutOfMemory& error) {
  detail::fail<OutOfMemory>("{}: {}", describe(dtype, shape), error.what());
}

}  // namespace

Tensor empty(const Shape& shape, DType dtype, Device device, const ResourcePtr& resource) {
  return allocate(shape, dtype, device, resource, false);
}

Tensor zeros(const Shape& shape, DType dtype, Device device, const ResourcePtr& resource) {
  return allocate(shape, dtype, device, resource, true);
}

Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype, Device device,
            const ResourcePtr& resource) {
  const DType own = value.dtype() == DType::f64 ? DType::f32 : value.dtype();
  Tensor tensor = empty(shape, dtype.value_or(own), device, resource);
  fill(tensor, is_complex(value.dtype()) ? value : value.checked_to(tensor.dtype(), "full"));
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
