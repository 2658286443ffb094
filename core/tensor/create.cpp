#include "tenon/create.hpp"

#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/plugin/errors.hpp"
#include "tensor/state.hpp"
#include "transfer/router.hpp"

namespace tenon {
namespace {

enum class Contents { unset, zeros, overwritten };

Tensor allocate(const Shape& shape, DType dtype, Device device, const ResourcePtr& resource,
                Contents contents) try {
  detail::TensorState& state = *new detail::TensorState(shape, dtype);
  Tensor tensor(state);
  const std::int64_t bytes = detail::bytes_of(dtype, 0, state.numel - 1).end;
  const bool zeroed = contents == Contents::zeros;
  detail::Recorder* recorder = detail::RecordingScope::current();
  if (recorder != nullptr && (&recorder->device != &device.state() || resource)) recorder = nullptr;
  if (recorder != nullptr && contents == Contents::overwritten) {
    state.storage = recorder->reuse_temporary(bytes).release();
    if (state.storage != nullptr) return tensor;
  }
  state.storage = detail::Storage::allocate(device.state(), resource, bytes, zeroed).release();
  if (recorder != nullptr) recorder->add_temporary(*state.storage, bytes);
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
  return allocate(shape, dtype, device, resource, Contents::unset);
}

Tensor zeros(const Shape& shape, DType dtype, Device device, const ResourcePtr& resource) {
  return allocate(shape, dtype, device, resource, Contents::zeros);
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
  return snapshot(wrap(values, shape, dtype), device);
}

Tensor detail::empty_result(const Shape& shape, DType dtype, Device device) {
  return allocate(shape, dtype, device, nullptr,
                  is_packed(dtype) ? Contents::unset : Contents::overwritten);
}

Tensor detail::snapshot(const Tensor& source, Device device) {
  Tensor values;
  {
    const RecordingScope at_once(nullptr);
    values = empty(source.shape(), source.dtype(), device);
    copy(source, values);
  }
  // The program may write to the result, and each replay must start from the same values.
  return is_recording() ? values.clone() : values;
}

}  // namespace tenon
