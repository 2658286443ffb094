#include "registry/device_state.hpp"

#include <bit>
#include <limits>
#include <mutex>
#include <utility>

#include "support/errors.hpp"
#include "tenon/text.hpp"

namespace tenon::detail {
namespace {

template <class T>
T& required(T* object, std::string_view what) {
  if (object == nullptr) fail<std::runtime_error>("the device has no {}", what);
  return *object;
}

std::uint64_t default_cache_capacity(const DeviceProperties& properties) {
  constexpr std::uint64_t when_unknown = 256 << 20;
  return properties.memory_bytes != 0 ? properties.memory_bytes / 8 : when_unknown;
}

}  // namespace

DeviceState::DeviceState(const std::string& backend_name, int device_index, IDevice& opened)
    : backend(backend_name),
      index(device_index),
      name(fmt::format("{}:{}", backend_name, device_index)),
      is_host(backend_name == host_backend && device_index == 0),
      device(opened),
      properties(required(opened.properties(), "properties")),
      transfer(required(opened.transfer(), "transfer operations")),
      backend_resource(unowned(required(opened.memory(), "memory resource"))),
      traits(required(backend_resource->traits(), "memory traits")),
      limit(backend_resource, std::numeric_limits<std::uint64_t>::max()),
      cache(unowned(limit), default_cache_capacity(properties)) {
  require_usable(&traits);
}

ResourcePtr DeviceState::locked_resource() {
  const std::lock_guard guard(lock_);
  return user_resource_ ? user_resource_ : unowned(cache);
}

void DeviceState::set_resource(ResourcePtr resource) {
  if (resource) require_usable(resource->traits());
  const std::lock_guard guard(lock_);
  has_user_resource_ = resource != nullptr;
  user_resource_.swap(resource);  // The old one is destroyed after the lock is released.
}

void DeviceState::require_usable(const MemoryTraits* memory) const {
  if (memory == nullptr || memory->backend == nullptr || !std::has_single_bit(memory->alignment)) {
    fail("{}: a memory resource's traits need a backend name and a power-of-two alignment", name);
  }
  const bool usable = is_host ? memory->host_accessible
                              : memory->backend == backend && memory->device_index == index;
  if (!usable) {
    fail("{} cannot use {} memory that belongs to {}, index {}", name, name_of(memory->kind),
         quote(memory->backend), memory->device_index);
  }
}

void DeviceState::drain() noexcept {
  plugin::Reply reply;
  const Status status = device.synchronize(reply.message());
  if (status == Status::ok) return;
  const std::lock_guard guard(lock_);
  if (unreported_status_ != Status::ok) return;
  unreported_status_ = status;
  unreported_ = reply;
}

void DeviceState::synchronize() {
  drain();
  std::unique_lock guard(lock_);
  const Status status = std::exchange(unreported_status_, Status::ok);
  if (status == Status::ok) return;
  const plugin::Reply reply = unreported_;
  guard.unlock();
  reply.raise(status, name + ": queued work failed: ");
}

Allocation DeviceState::allocate(IMemoryResource& resource, std::uint64_t bytes,
                                 bool prefer_zeroed) {
  AllocationRequest request;
  request.bytes = bytes;
  request.prefer_zeroed = prefer_zeroed;
  Allocation allocation;
  plugin::Reply reply;
  const Status status = resource.allocate(&request, &allocation, reply.message());
  if (status == Status::ok) [[likely]] {
    return allocation;
  }
  const std::string usage =
      &resource == &cache ? fmt::format(", with {} in use", format_bytes(limit.used_bytes())) : "";
  reply.raise(status, fmt::format("{} {} {}{}: ", name,
                                  status == Status::out_of_memory ? "is out of memory for"
                                                                  : "cannot allocate",
                                  format_bytes(bytes), usage));
}

}  // namespace tenon::detail
