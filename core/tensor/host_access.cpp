// Checked, direct access to elements from the host.
#include <cstring>

#include "device/recording_scope.hpp"
#include "support/errors.hpp"
#include "tenon/text.hpp"
#include "tensor/state.hpp"

namespace tenon {
namespace {

using detail::fail;
using detail::TensorState;

/// Of the element whose index is all zeros, once the host may touch it. Null if there is none.
std::byte* first_byte(const TensorState& tensor, Access access) {
  detail::refuse_recording("reach a tensor's elements from the host");
  detail::Storage& storage = *tensor.storage;
  if (!storage.traits->host_accessible) {
    fail(
        "{} is in {} memory of {}, which the host cannot read; use to_vector, or move it to the "
        "cpu",
        tensor.text(), name_of(storage.traits->kind), storage.device.name);
  }
  if (tensor.numel == 0) return nullptr;
  storage.wait_for_host(access);
  return static_cast<std::byte*>(storage.handle) + detail::byte_of(tensor.dtype, tensor.offset);
}

std::span<std::byte> byte_span(const Tensor& tensor, Access access) {
  if (is_packed(tensor.dtype()) && tensor.offset() % 2 != 0 && tensor.numel() != 0) {
    fail("bytes: {} starts in the middle of a byte; clone it first", tensor.state().text());
  }
  return {first_byte(tensor.state(), access), tensor.storage_bytes()};
}

}  // namespace

void* Tensor::host_address(DType dtype, bool writable) const {
  const TensorState& tensor = state();
  if (dtype != tensor.dtype) {
    fail("cannot access {} as {}; to_vector converts", tensor.text(), name_of(dtype));
  }
  if (writable && tensor.read_only) {
    fail("{} is read-only; access it through a const element type", tensor.text());
  }
  std::byte* const address = first_byte(tensor, writable ? Access::write : Access::read);
  if (reinterpret_cast<std::uintptr_t>(address) % (format_of(dtype).bits / 8) != 0) {
    fail("{} wraps memory that is not aligned for its elements; clone it first", tensor.text());
  }
  return address;
}

std::int64_t Tensor::position_of(const Shape& index) const {
  const TensorState& tensor = state();
  if (index.size() != tensor.shape.size()) {
    fail("at: index {} does not have the rank of {}", to_string(index), tensor.text());
  }
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    position += tensor.index("at", axis, index[axis]) * tensor.strides[axis];
  }
  return position;
}

void Tensor::require_contiguous() const {
  if (!is_contiguous()) {
    fail("{} with strides {} is not one span; call contiguous first", state().text(),
         to_string(strides()));
  }
}

Scalar Tensor::item() const {
  const TensorState& tensor = state();
  if (tensor.numel != 1) fail("item: {} has {} elements, not one", tensor.text(), tensor.numel);
  detail::refuse_recording("read a tensor on the host");
  if (!tensor.storage->traits->host_accessible) return to(Device()).item();
  const std::byte* const address = first_byte(tensor, Access::read);
  if (is_packed(tensor.dtype)) {
    const auto byte = std::to_integer<unsigned>(*address);
    return Scalar::from_bits(tensor.dtype, (tensor.offset & 1) != 0 ? byte >> 4 : byte & 0xF);
  }
  const std::size_t part_bytes = format_of(tensor.dtype).bits / 8;
  std::uint64_t real = 0;
  std::uint64_t imaginary = 0;
  std::memcpy(&real, address, part_bytes);
  if (is_complex(tensor.dtype)) std::memcpy(&imaginary, address + part_bytes, part_bytes);
  return Scalar::from_bits(tensor.dtype, real, imaginary);
}

std::span<const std::byte> Tensor::bytes() const {
  require_contiguous();
  return byte_span(*this, Access::read);
}

std::span<std::byte> Tensor::mutable_bytes() const {
  state().require_writable("mutable_bytes");
  require_contiguous();
  return byte_span(*this, Access::write);
}

}  // namespace tenon
