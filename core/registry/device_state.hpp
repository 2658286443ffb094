// What the core keeps for an open device.
#pragma once

#include <atomic>
#include <string>

#include "support/leaf_lock.hpp"
#include "tenon/device.hpp"
#include "tenon/plugin/errors.hpp"
#include "tenon/resources.hpp"

namespace tenon::detail {

/// The one backend that the core knows by name.
inline constexpr std::string_view host_backend = "cpu";

/// Never destroyed once the registry has it.
class DeviceState {
 public:
  /// Throws if the device breaks the ABI's contract.
  DeviceState(const std::string& backend_name, int device_index, IDevice& opened);

  const std::string backend;
  const int index;
  const std::string name;
  const bool is_host;
  IDevice& device;
  const DeviceProperties& properties;
  ITransferOps& transfer;
  const ResourcePtr backend_resource;
  const MemoryTraits& traits;
  LimitResource limit;
  CachingResource cache;

  ResourcePtr resource() {
    return has_user_resource_.load(std::memory_order_acquire) ? locked_resource() : unowned(cache);
  }
  void set_resource(ResourcePtr resource);

  /// Throws unless this device can work on memory of `memory`.
  void require_usable(const MemoryTraits* memory) const;

  void synchronize();

  /// Waits like `synchronize`, but keeps a failure for the next one to throw.
  void drain() noexcept;

  /// Returns once the host may touch `memory`, which is host-accessible memory of this device.
  void wait_for_host_access(const MemoryTraits& memory) {
    if (memory.needs_host_sync) synchronize();
  }

  /// Throws the error that names this device and its memory's state.
  Allocation allocate(IMemoryResource& resource, std::uint64_t bytes, bool prefer_zeroed);

 private:
  /// With no control block, so that copying it touches no counter shared between threads.
  static ResourcePtr unowned(IMemoryResource& resource) { return {ResourcePtr(), &resource}; }

  ResourcePtr locked_resource();

  std::atomic<bool> has_user_resource_{false};
  LeafLock lock_;
  ResourcePtr user_resource_;
  Status unreported_status_ = Status::ok;
  plugin::Reply unreported_;
};

}  // namespace tenon::detail
