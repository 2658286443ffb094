#include <utility>

#include "platform/compiler.hpp"
#include "support/errors.hpp"
#include "tenon/create.hpp"
#include "tensor/state.hpp"

namespace tenon {
namespace {

using detail::fail;
using detail::TensorState;

/// Everything that is later computed from the layout then fits in 64 bits, in bytes too.
void check_reach(const TensorState& tensor, const MemoryTraits& traits) {
  constexpr std::int64_t bound = std::int64_t{1} << 56;
  std::int64_t first = tensor.offset;
  std::int64_t last = tensor.offset;
  bool fits = -bound < first && last < bound;
  for (std::size_t axis = 0; fits && axis < tensor.shape.size(); ++axis) {
    const std::int64_t stride = tensor.strides[axis];
    const std::int64_t steps = std::max<std::int64_t>(tensor.shape[axis] - 1, 0);
    std::int64_t reach = 0;
    fits = -bound < stride && stride < bound &&
           !platform::multiply_overflows(std::abs(stride), steps, reach) &&
           reach < (stride < 0 ? first + bound : bound - last);
    if (fits) (stride < 0 ? first : last) += stride * steps;
  }
  if (!fits) {
    fail<std::overflow_error>("wrap: {} with strides {} and offset {} reaches past 2^56 elements",
                              tensor.text(), to_string(tensor.strides), tensor.offset);
  }
  if (first < 0 && tensor.numel != 0 && !traits.host_accessible) {
    fail("wrap: {} with strides {} and offset {} reaches before the start of its memory",
         tensor.text(), to_string(tensor.strides), tensor.offset);
  }
}

}  // namespace

Tensor wrap(void* data, const Shape& shape, DType dtype, WrapOptions options) {
  TensorState& state = *new TensorState(shape, dtype);
  Tensor tensor(state);
  if (options.strides) {
    if (options.strides->size() != shape.size()) {
      fail("wrap: strides {} do not have the rank of {}", to_string(*options.strides),
           state.text());
    }
    state.strides = std::move(*options.strides);
  }
  state.offset = options.offset;
  state.read_only = options.read_only;
  check_reach(state, options.device.state().traits);
  state.note_layout();
  if (data == nullptr && state.numel != 0) fail("wrap: the memory of {} is null", state.text());
  state.storage = detail::Storage::external(options.device.state(), data).release();
  state.storage->deleter = std::move(options.deleter);
  return tensor;
}

Tensor wrap(const void* data, const Shape& shape, DType dtype, WrapOptions options) {
  options.read_only = true;
  Tensor tensor = wrap(const_cast<void*>(data), shape, dtype, std::move(options));
  tensor.state().storage->is_const = true;
  return tensor;
}

bool is_write_protected(const Tensor& tensor) { return tensor.state().storage->is_const; }

Tensor wrap(std::shared_ptr<const ITensor> container, Device device) {
  if (!container) fail("wrap: the container is null");
  TensorDescription description;
  container->describe(&description);
  if (description.rank < 0 || description.rank > max_rank ||
      (description.rank > 0 && description.shape == nullptr)) {
    fail("wrap: the container reports rank {}; expected 0 to {}, and a shape", description.rank,
         max_rank);
  }
  const Elements& elements = description.elements;
  const auto rank = static_cast<std::size_t>(description.rank);
  WrapOptions options{.offset = elements.offset,
                      .device = device,
                      .deleter = [owner = std::move(container)](void*) {},
                      .read_only = description.read_only};
  if (elements.strides != nullptr) options.strides = Shape(std::span(elements.strides, rank));
  return wrap(elements.memory, std::span(description.shape, rank), elements.dtype,
              std::move(options));
}

Tensor wrap(TensorBuffer&& buffer, const Shape& shape) {
  TensorState& state = *new TensorState(shape, buffer.dtype());
  Tensor tensor(state);
  if (static_cast<std::size_t>(state.numel) != buffer.size()) {
    fail("wrap: {} needs {} elements, and the buffer has {}", state.text(), state.numel,
         buffer.size());
  }
  state.storage = buffer.release();
  return tensor;
}

}  // namespace tenon
