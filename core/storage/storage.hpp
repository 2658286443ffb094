// One allocation, or a piece of external memory, with what is known of its use.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "device/device_state.hpp"
#include "storage/usage.hpp"
#include "support/counted.hpp"
#include "support/recycled.hpp"
#include "tenon/buffer.hpp"

namespace tenon::detail {

/// Shared by a tensor and its views. Its memory is released only after the work that uses it.
class Storage : public Recycled<Storage> {
 public:
  struct Releaser {
    void operator()(Storage* storage) const noexcept { storage->release(); }
  };
  using Ptr = std::unique_ptr<Storage, Releaser>;

  /// For use on the device's current stream. A null `resource` means the device's.
  [[gnu::always_inline]] static Ptr allocate(DeviceState& device, const ResourcePtr& resource,
                                             std::uint64_t bytes, bool prefer_zeroed = false) {
    Ptr storage(new Storage(device, resource ? resource : device.resource()));
    if (resource) device.require_usable(storage->traits);
    storage->zeroed = bytes == 0;
    if (bytes != 0) storage->acquire(bytes, prefer_zeroed);
    return storage;
  }

  /// Temporary memory of a transfer. It comes from a resource, so that limits and tracking see it.
  static Ptr scratch(DeviceState& device, std::uint64_t bytes,
                     const ResourcePtr& resource = nullptr);

  static Ptr external(DeviceState& device, void* handle);

  void retain() noexcept { references_.retain(); }
  Ptr share() noexcept { return retain(), Ptr(this); }
  bool is_shared() const noexcept { return references_.is_shared(); }
  void release() noexcept {
    if (!references_.release()) return;
    if (is_exported.load(std::memory_order_relaxed)) return retire_exported(this);
    usage.is_untouched() ? destroy() : retire(this);
  }

  /// Returns once the host may touch the memory, which must be host-accessible.
  void wait_for_host(Access access) {
    usage.order(nullptr, access);
    // Any kernel may keep the host off managed pages. Only the work in `usage` touches pinned ones.
    if (traits->needs_host_sync)
      (traits->kind == MemoryKind::managed ? owner() : device).synchronize();
  }

  /// Whether `wait_for_host` has nothing to do.
  bool never_waits() const noexcept { return usage.is_untouched() && !traits->needs_host_sync; }

  DeviceState& device;
  const MemoryTraits* traits;
  ResourcePtr resource;  ///< Null for external memory.
  Deleter deleter;       ///< Only for external memory.
  void* handle = nullptr;
  bool zeroed = false;                   ///< When it was allocated.
  bool is_const = false;                 ///< External memory that came as a pointer to const.
  std::atomic<bool> is_exported{false};  ///< Another library may have queued work on it.
  Usage usage;
  std::atomic<std::uint64_t> named_by{0};  ///< The id of the tensor whose name it has.

 private:
  Storage(DeviceState& user, ResourcePtr source)
      : device(user),
        traits(source ? source->traits() : &user.traits),
        resource(std::move(source)) {}
  ~Storage() {
    if (resource && handle != nullptr) {
      bypasses_cache() ? device.cache.discard(handle, bytes_)
                       : resource->deallocate(handle, bytes_, last_queue_);
    }
    if (deleter) deleter(handle);
  }

  void acquire(std::uint64_t bytes, bool prefer_zeroed);
  /// The stream that will use the memory first.
  Timeline& prepare_queue();
  void destroy() noexcept { deleter ? destroy_external() : delete this; }
  void destroy_external() noexcept;
  static void retire(void* context) noexcept;

  /// `device`, unless that is the cpu and the memory is another device's pinned or managed kind.
  DeviceState& owner() const;

  /// As `retire`, after the work on every stream of the owner, Tenon's or not.
  static void retire_exported(void* context) noexcept;

  /// Only the driver knows when other libraries are done with an opaque handle, such as a `cl_mem`.
  bool bypasses_cache() const noexcept {
    return is_exported.load(std::memory_order_relaxed) && !traits->handles_are_addresses &&
           resource.get() == &device.cache;
  }

  Counted references_;
  std::uint64_t bytes_ = 0;
  bool is_scratch_ = false;
  Timeline* last_queue_ = nullptr;
  Storage* next_to_destroy_ = nullptr;
};

}  // namespace tenon::detail
