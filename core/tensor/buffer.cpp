#include "tenon/buffer.hpp"

#include <utility>

#include "support/errors.hpp"
#include "transfer/router.hpp"

namespace tenon {
namespace {

Device owner_of(const ResourcePtr& resource) {
  const MemoryTraits* const traits = resource ? resource->traits() : nullptr;
  if (traits == nullptr || traits->backend == nullptr || traits->kind == MemoryKind::host)
    return {};
  return device(fmt::format("{}:{}", traits->backend, traits->device_index));
}

}  // namespace

TensorBuffer::TensorBuffer(Uninitialized /*tag*/, std::size_t size, DType dtype, Device device,
                           const ResourcePtr& resource)
    : dtype_(dtype),
      device_(&device.state()),
      resource_(resource ? resource : device_->resource()) {
  traits_ = resource_->traits();
  if (resource) device_->require_usable(traits_);
  allocate(size, false);
}

TensorBuffer::TensorBuffer(std::size_t size, DType dtype, Device device,
                           const ResourcePtr& resource)
    : TensorBuffer(Uninitialized{}, 0, dtype, device, resource) {
  if (allocate(size, true)) return;
  const auto count = static_cast<std::int64_t>(bytes_);
  const std::int64_t stride = 1;
  detail::route_fill({&count, 1}, {device_, traits_, DType::u8, handle_, 0}, &stride,
                     std::uint8_t{0});
}

TensorBuffer::TensorBuffer(std::size_t size, DType dtype, const ResourcePtr& resource)
    : TensorBuffer(size, dtype, owner_of(resource), resource) {}

bool TensorBuffer::allocate(std::size_t size, bool prefer_zeroed) {
  const std::size_t bytes = tenon::storage_bytes(dtype_, size);
  if (bytes == 0) return true;
  const Allocation allocation = device_->allocate(*resource_, bytes, prefer_zeroed);
  handle_ = allocation.handle;
  size_ = size;
  bytes_ = bytes;
  // A write of the last element keeps the spare nibble, which must not carry old data into a file.
  if (is_packed(dtype_) && size % 2 != 0 && !allocation.zeroed && traits_->host_accessible &&
      !traits_->needs_host_sync) {
    static_cast<unsigned char*>(handle_)[bytes - 1] = 0;
  }
  return allocation.zeroed;
}

TensorBuffer TensorBuffer::wrap(void* data, std::size_t size, DType dtype, Deleter deleter,
                                Device device) {
  if (data == nullptr && size != 0) detail::fail("wrap: the memory of {} elements is null", size);
  TensorBuffer buffer;
  buffer.bytes_ = tenon::storage_bytes(dtype, size);
  buffer.handle_ = data;
  buffer.size_ = size;
  buffer.dtype_ = dtype;
  buffer.device_ = &device.state();
  buffer.traits_ = &device.state().traits;
  buffer.deleter_ = std::move(deleter);
  return buffer;
}

TensorBuffer& TensorBuffer::operator=(TensorBuffer&& other) noexcept {
  TensorBuffer(std::move(other)).swap(*this);
  return *this;
}

TensorBuffer::~TensorBuffer() {
  if (resource_) {
    if (handle_ != nullptr) resource_->deallocate(handle_, bytes_, nullptr);
    return;
  }
  if (device_ != nullptr && !device_->is_host) device_->drain();  // The owner may now free it.
  if (deleter_) deleter_(handle_);
}

std::size_t TensorBuffer::alignment() const noexcept { return traits_->alignment; }

std::size_t TensorBuffer::aligned_size() const noexcept {
  return (bytes_ + alignment() - 1) & ~(alignment() - 1);
}

bool TensorBuffer::is_aligned() const noexcept {
  return !traits_->host_accessible || reinterpret_cast<std::uintptr_t>(handle_) % alignment() == 0;
}

void TensorBuffer::resize(std::size_t size) {
  if (device_ != nullptr && !resource_) {
    detail::fail("resize: the buffer wraps external memory, which it cannot reallocate");
  }
  *this = TensorBuffer(Uninitialized{}, size, dtype_, device(), resource_);
}

void TensorBuffer::swap(TensorBuffer& other) noexcept {
  std::swap(handle_, other.handle_);
  std::swap(size_, other.size_);
  std::swap(bytes_, other.bytes_);
  std::swap(dtype_, other.dtype_);
  std::swap(device_, other.device_);
  std::swap(traits_, other.traits_);
  resource_.swap(other.resource_);
  deleter_.swap(other.deleter_);
}

}  // namespace tenon
