// Storage without a shape.
#pragma once

#include <cstddef>
#include <functional>

#include "tenon/device.hpp"
#include "tenon/dtype.hpp"
#include "tenon/export.hpp"

namespace tenon {

class Shape;
class Tensor;

namespace detail {
class Storage;
}

/// Called once with the wrapped handle, when nothing uses it any more. Must not throw.
using Deleter = std::function<void(void*)>;

/// Move-only storage for `size` elements of one dtype. Empty once moved from.
class TENON_API TensorBuffer {
 public:
  /// Asks a constructor to leave the elements as the resource gave them.
  struct Uninitialized {};

  TensorBuffer() noexcept = default;

  /// Zeroed. A null `resource` means the device's. Size 0 allocates nothing.
  TensorBuffer(std::size_t size, DType dtype, Device device = {},
               const ResourcePtr& resource = nullptr);

  /// Zeroed, on the device that owns `resource`, or on the cpu if that device cannot work on the
  /// memory, as with OpenCL's pinned memory.
  TensorBuffer(std::size_t size, DType dtype, const ResourcePtr& resource);

  TensorBuffer(Uninitialized, std::size_t size, DType dtype, Device device = {},
               const ResourcePtr& resource = nullptr);

  /// External memory of `device`. If this throws, the memory is still the caller's.
  static TensorBuffer wrap(void* data, std::size_t size, DType dtype, Deleter deleter = nullptr,
                           Device device = {});

  TensorBuffer(TensorBuffer&& other) noexcept { swap(other); }
  TensorBuffer& operator=(TensorBuffer&& other) noexcept;
  ~TensorBuffer();

  DType dtype() const noexcept { return dtype_; }
  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  std::size_t storage_bytes() const noexcept { return bytes_; }

  /// The resource's preference: 64 on the cpu.
  std::size_t alignment() const noexcept { return traits().alignment; }

  /// `storage_bytes()`, rounded up to `alignment()`. The padding is not the buffer's to use.
  std::size_t aligned_size() const noexcept;

  /// False only for external host memory at an address that `alignment()` does not divide.
  bool is_aligned() const noexcept;

  /// The memory's handle: an address only if `traits().host_accessible`. Null when nothing is held.
  void* data() noexcept;
  const void* data() const noexcept { return const_cast<TensorBuffer*>(this)->data(); }

  Device device() const;
  const MemoryTraits& traits() const noexcept;

  /// Null for external memory.
  ResourcePtr resource() const noexcept;

  /// Discards the contents, and does not initialise the new ones. If it throws, nothing has
  /// changed. External memory is refused.
  void resize(std::size_t size);

  void swap(TensorBuffer& other) noexcept;

 private:
  friend TENON_API Tensor wrap(TensorBuffer&& buffer, const Shape& shape);

  /// Never null. Leaves the buffer empty.
  detail::Storage* release();

  detail::Storage* storage_ = nullptr;
  std::size_t size_ = 0;
  std::size_t bytes_ = 0;
  DType dtype_ = DType::u8;
};

}  // namespace tenon
