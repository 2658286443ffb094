#include "tenon/copy.hpp"

#include "support/errors.hpp"
#include "tenon/create.hpp"
#include "tensor/state.hpp"
#include "transfer/router.hpp"

namespace tenon {
namespace {

using detail::fail;
using detail::TensorState;

void require_convertible(const char* operation, DType from, DType to) {
  if (is_complex(from) && !is_complex(to)) {
    fail("{}: {} to {} would drop the imaginary part; bitcast to reach the parts", operation,
         name_of(from), name_of(to));
  }
}

Tensor copied(const Tensor& source, Device device, DType dtype, CopyOptions options = {}) {
  Tensor result = detail::empty_result(source.shape(), dtype, device);
  copy(source, result, options);
  return result;
}

void copy_checked(const TensorState& from, const TensorState& to, CopyOptions options,
                  detail::HostMemory host_memory) {
  if (from.shape != to.shape) {
    fail("copy: cannot copy {} to {}: the shapes must be equal (see broadcast_to and reshape)",
         from.text(), to.text());
  }
  to.require_writable("copy");
  require_convertible("copy", from.dtype, to.dtype);
  if (to.numel == 0) return;
  detail::route_copy(
      from.contiguous && to.contiguous
          ? detail::CopyCommand(to.numel, from.location(), to.location(), options.clamp)
          : detail::CopyCommand(to.shape, from.location(), from.strides.data(), to.location(),
                                to.strides.data(), options.clamp),
      host_memory);
}

const Stream& checked(const Stream& stream, const Tensor& source, const Tensor& destination) {
  if (stream.defined() && stream.device() != source.device() &&
      stream.device() != destination.device()) {
    fail("the stream is of {}, which holds neither the source ({}) nor the destination ({})",
         stream.device().name(), source.device().name(), destination.device().name());
  }
  return stream;
}

}  // namespace

void copy(const Tensor& source, const Tensor& destination, CopyOptions options) {
  copy_checked(source.state(), destination.state(), options,
               detail::HostMemory::released_on_return);
}

void copy(const Tensor& source, const Tensor& destination, const Stream& stream,
          CopyOptions options) {
  const StreamScope scope(checked(stream, source, destination));
  copy(source, destination, options);
}

Event copy_async(const Tensor& source, const Tensor& destination, const Stream& stream,
                 CopyOptions options) {
  const StreamScope scope(checked(stream, source, destination));
  copy_checked(source.state(), destination.state(), options, detail::HostMemory::may_stay_in_use);
  const bool downloads =
      destination.memory_traits().host_accessible && !source.memory_traits().host_accessible;
  return Stream::current((downloads ? source : destination).device()).record();
}

void fill(const Tensor& destination, Scalar value) {
  const TensorState& to = destination.state();
  to.require_writable("fill");
  require_convertible("fill", value.dtype(), to.dtype);
  const Scalar element = value.checked_to(to.dtype, "fill");
  if (to.numel != 0) detail::route_fill(to.shape, to.location(), to.strides.data(), element);
}

void fill(const Tensor& destination, Scalar value, const Stream& stream) {
  const StreamScope scope(checked(stream, destination, destination));
  fill(destination, value);
}

void copy_from_blob(const ITensorBlob& source, const Tensor& destination, CopyOptions options) {
  const DType dtype = source.dtype();
  const Shape shape = source.shape();
  const std::span<const std::byte> bytes = source.bytes();
  const std::size_t needed = storage_bytes(dtype, shape.numel());
  if (bytes.size() != needed) {
    fail("copy_from_blob: {} needs {} bytes, and the blob has {}", describe(dtype, shape), needed,
         bytes.size());
  }
  const Tensor values = wrap(bytes.data(), shape, dtype);
  copy(detail::is_recording() ? detail::snapshot(values, destination.device()) : values,
       destination, options);
}

Tensor Tensor::clone() const { return copied(*this, device(), dtype()); }
Tensor Tensor::contiguous() const { return is_contiguous() ? *this : clone(); }
Tensor Tensor::to(Device device) const { return to(device, dtype()); }
Tensor Tensor::to(DType dtype, CopyOptions options) const { return to(device(), dtype, options); }

Tensor Tensor::to(Device device, DType dtype, CopyOptions options) const {
  if (device == this->device() && dtype == this->dtype() && !options.clamp) return *this;
  return copied(*this, device, dtype, options);
}

void Tensor::read_into(void* values, DType dtype) const {
  detail::refuse_recording("read a tensor on the host");
  // Wrapped bytes may hold any value, and a C++ bool must be 0 or 1.
  const bool normalises = dtype == DType::boolean && this->dtype() == dtype;
  copy(normalises ? bitcast(DType::u8) : *this, wrap(values, shape(), dtype));
}

}  // namespace tenon
