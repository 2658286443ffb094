#include "tenon/device.hpp"

#include <algorithm>
#include <numeric>
#include <ostream>

#include "device/device_state.hpp"
#include "device/recording_scope.hpp"

namespace tenon {

const std::string& Device::name() const noexcept { return state_->name; }
const std::string& Device::backend() const noexcept { return state_->backend; }
int Device::index() const noexcept { return state_->index; }
const DeviceProperties& Device::properties() const noexcept { return state_->properties; }
IDevice& Device::as_interface() const noexcept { return state_->device; }

bool Device::handles_natively(DType dtype) const noexcept {
  return is_known(dtype) && (properties().native_dtypes & dtype_bit(dtype)) != 0;
}

void Device::synchronize() const {
  detail::refuse_recording("wait for a device");
  state_->synchronize();
}

ResourcePtr Device::memory_resource() const { return state_->resource(); }
ResourcePtr Device::memory_resource(MemoryKind kind) const {
  return state_->resource_of_kind(kind);
}
ResourcePtr Device::backend_resource() const noexcept { return state_->backend_resource; }

void Device::set_memory_resource(ResourcePtr resource) const {
  state_->set_resource(std::move(resource));
}

void Device::set_memory_limit(std::uint64_t bytes) const {
  state_->limit.set_limit(bytes);
  if (state_->limit.used_bytes() > bytes) release_cached();
}

void Device::set_cache_capacity(std::uint64_t bytes) const { state_->cache.set_capacity(bytes); }
void Device::release_cached() const { state_->release_cached(); }

MemoryUsage Device::memory_usage() const {
  const std::uint64_t reserved = state_->limit.used_bytes();
  return {reserved, std::min(reserved, state_->cache.cached_bytes())};
}

std::uint64_t Device::fallback_count(Fallback kind) const {
  return state_->fallbacks.at(static_cast<std::size_t>(kind));
}

std::uint64_t Device::fallback_count() const {
  return std::accumulate(state_->fallbacks.begin(), state_->fallbacks.end(), std::uint64_t{0});
}

void Device::set_strict(bool strict) const noexcept { state_->strict = strict; }
bool Device::is_strict() const noexcept { return state_->strict; }

std::ostream& operator<<(std::ostream& out, Device device) { return out << device.name(); }

}  // namespace tenon
