// What the core keeps for an open device.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "device/families.hpp"
#include "device/timeline.hpp"
#include "support/leaf_lock.hpp"
#include "tenon/device.hpp"
#include "tenon/plugin/errors.hpp"
#include "tenon/resources.hpp"

namespace tenon::detail {

/// The one backend that the core knows by name.
inline constexpr std::string_view host_backend = "cpu";

/// With no control block, so that copying it touches no counter shared between threads.
template <class T>
std::shared_ptr<T> unowned(T& object) {
  return {std::shared_ptr<T>(), &object};
}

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
  IStreams* const streams;  ///< May be null.
  const Families families;

  // ---- Memory.

  const ResourcePtr backend_resource;
  const MemoryTraits& traits;
  LimitResource limit;
  CachingResource cache;

  ResourcePtr resource() {
    return has_user_resource_.load(std::memory_order_acquire) ? locked_resource()
                                                              : unowned<IMemoryResource>(cache);
  }
  void set_resource(ResourcePtr resource);

  /// Cached. Null if the backend has none of that kind.
  ResourcePtr resource_of_kind(MemoryKind kind);

  void release_cached();

  /// Throws unless this device can work on memory of `memory`.
  void require_usable(const MemoryTraits* memory) const;

  /// Throws the error that names this device and its memory's state.
  void allocate(IMemoryResource& resource, const AllocationRequest& request,
                Allocation& allocation) {
    plugin::Reply reply;
    const Status status = resource.allocate(&request, &allocation, reply.message());
    if (status != Status::ok) retry_or_raise(status, reply, resource, request, allocation);
  }

  // ---- Streams.

  const std::shared_ptr<Timeline>& default_stream() const { return default_stream_; }

  /// A new stream, or a borrowed one. Without streams, the default one.
  std::shared_ptr<Timeline> open_stream(void* borrowed);

  /// A stream that is being captured into a graph, or null.
  Timeline* capturing_timeline();

  /// Waits for every stream, and throws the first failure.
  void synchronize();

  // ---- Failures.

  /// True for `ok` and false for `declined`; throws for any other status. The message starts with
  /// `operation`, `preposition` and the device's name.
  bool check(Status status, const plugin::Reply& reply, const char* operation,
             const char* preposition = "on") {
    if (status != Status::ok && status != Status::declined) {
      raise(status, reply, operation, preposition);
    }
    return status == Status::ok;
  }

  /// Marks the device as lost if `status` says so.
  void note(Status status, const plugin::Reply& reply) noexcept;

  bool is_lost() const noexcept { return lost_.load(std::memory_order_acquire); }
  void require_alive() {
    if (is_lost()) throw_lost();
  }

  // ---- Fallbacks.

  /// Counts one, or in strict mode throws. `what` says what the backend declined.
  void fall_back(Fallback kind, const char* operation, const std::string& what);

  std::array<std::atomic<std::uint64_t>, fallback_kinds> fallbacks{};
  std::atomic<bool> strict{false};

 private:
  [[noreturn]] void raise(Status status, const plugin::Reply& reply, const char* operation,
                          const char* preposition);
  void retry_or_raise(Status status, plugin::Reply& reply, IMemoryResource& resource,
                      const AllocationRequest& request, Allocation& allocation);
  [[noreturn]] void throw_lost();
  ResourcePtr locked_resource();
  Timeline& bind_new_stream(void* borrowed);

  std::atomic<bool> has_user_resource_{false};
  std::atomic<bool> lost_{false};
  LeafLock lock_;
  ResourcePtr user_resource_;
  plugin::Reply why_lost_;

  std::optional<CachingResource> pinned_cache_;
  std::optional<CachingResource> managed_cache_;

  std::mutex timelines_mutex_;
  std::list<Timeline> timelines_;
  std::shared_ptr<Timeline> default_stream_;
};

/// Runs `steps`, but gives up, with nothing counted, at the first that would fall back.
bool try_without_fallback(const std::function<void()>& steps);

}  // namespace tenon::detail
