#include "tenon/buffer.hpp"

#include <utility>

#include "device/current_stream.hpp"
#include "support/errors.hpp"
#include "transfer/router.hpp"

namespace tenon {
namespace {

using detail::Storage;

Device owner_of(const ResourcePtr& resource) {
  const MemoryTraits* const traits = resource ? resource->traits() : nullptr;
  if (traits == nullptr || traits->backend == nullptr || traits->kind == MemoryKind::host ||
      !traits->device_accessible) {
    return {};
  }
  return device(fmt::format("{}:{}", traits->backend, traits->device_index));
}

/// A buffer hands out its raw handle, so the memory must be ready for anything now, and whatever is
/// queued on the current stream when it goes may be using it.
Storage* expose(Storage::Ptr storage) {
  detail::refuse_recording("make a TensorBuffer");
  storage->usage.order(nullptr, Access::write);
  if (detail::Timeline* const queue = detail::queue_of(storage->device)) {
    storage->usage.order(queue, Access::write);
    storage->usage.record_foreign(*queue, Access::write);
  }
  return storage.release();
}

}  // namespace

TensorBuffer::TensorBuffer(Uninitialized /*tag*/, std::size_t size, DType dtype, Device device,
                           const ResourcePtr& resource)
    : size_(size), bytes_(tenon::storage_bytes(dtype, size)), dtype_(dtype) {
  storage_ = expose(Storage::allocate(device.state(), resource, bytes_));
}

TensorBuffer::TensorBuffer(std::size_t size, DType dtype, Device device,
                           const ResourcePtr& resource)
    : size_(size), bytes_(tenon::storage_bytes(dtype, size)), dtype_(dtype) {
  Storage::Ptr storage = Storage::allocate(device.state(), resource, bytes_, true);
  detail::clear(*storage, static_cast<std::int64_t>(bytes_));
  storage_ = expose(std::move(storage));
}

TensorBuffer::TensorBuffer(std::size_t size, DType dtype, const ResourcePtr& resource)
    : TensorBuffer(size, dtype, owner_of(resource), resource) {}

TensorBuffer TensorBuffer::wrap(void* data, std::size_t size, DType dtype, Deleter deleter,
                                Device device) {
  if (data == nullptr && size != 0) detail::fail("wrap: the memory of {} elements is null", size);
  TensorBuffer buffer;
  buffer.bytes_ = tenon::storage_bytes(dtype, size);
  buffer.size_ = size;
  buffer.dtype_ = dtype;
  buffer.storage_ = expose(Storage::external(device.state(), data));
  buffer.storage_->deleter = std::move(deleter);
  return buffer;
}

TensorBuffer& TensorBuffer::operator=(TensorBuffer&& other) noexcept {
  TensorBuffer(std::move(other)).swap(*this);
  return *this;
}

TensorBuffer::~TensorBuffer() {
  if (storage_ != nullptr) storage_->release();
}

void* TensorBuffer::data() noexcept { return storage_ != nullptr ? storage_->handle : nullptr; }
Device TensorBuffer::device() const {
  return storage_ != nullptr ? Device(storage_->device) : Device();
}
ResourcePtr TensorBuffer::resource() const noexcept {
  return storage_ != nullptr ? storage_->resource : nullptr;
}

const MemoryTraits& TensorBuffer::traits() const noexcept {
  static constexpr MemoryTraits unallocated = host_memory_traits();
  return storage_ != nullptr ? *storage_->traits : unallocated;
}

std::size_t TensorBuffer::aligned_size() const noexcept {
  return (bytes_ + alignment() - 1) & ~(alignment() - 1);
}

bool TensorBuffer::is_aligned() const noexcept {
  return !traits().host_accessible || reinterpret_cast<std::uintptr_t>(data()) % alignment() == 0;
}

void TensorBuffer::resize(std::size_t size) {
  if (storage_ != nullptr && !storage_->resource) {
    detail::fail("resize: the buffer wraps external memory, which it cannot reallocate");
  }
  *this = TensorBuffer(Uninitialized{}, size, dtype_, device(), resource());
}

void TensorBuffer::swap(TensorBuffer& other) noexcept {
  std::swap(storage_, other.storage_);
  std::swap(size_, other.size_);
  std::swap(bytes_, other.bytes_);
  std::swap(dtype_, other.dtype_);
}

detail::Storage* TensorBuffer::release() {
  Storage* const storage =
      storage_ != nullptr ? storage_ : Storage::allocate(Device().state(), nullptr, 0).release();
  storage_ = nullptr;
  size_ = bytes_ = 0;
  return storage;
}

}  // namespace tenon
