#include "device/device_state.hpp"

#include <bit>
#include <limits>
#include <utility>
#include <vector>

#include "device/deferred.hpp"
#include "device/profiling.hpp"
#include "support/errors.hpp"
#include "support/log.hpp"
#include "tenon/text.hpp"

namespace tenon::detail {
namespace {

constexpr CachingOptions following_use{.follows_use = true};

/// Pinned pages cannot be swapped, so few are kept.
constexpr std::uint64_t pinned_cache_capacity = 256 << 20;

/// Thrown in place of a fallback while `forbids_fallbacks` is set.
struct WouldFallBack {};
thread_local bool forbids_fallbacks = false;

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
      streams(extension_of<IStreams>(opened)),
      families(opened),
      backend_resource(unowned(required(opened.memory(), "memory resource"))),
      traits(required(backend_resource->traits(), "memory traits")),
      limit(backend_resource, std::numeric_limits<std::uint64_t>::max()),
      cache(unowned(limit), default_cache_capacity(properties), following_use) {
  if (traits.backend != nullptr && (traits.backend != backend || traits.device_index != index)) {
    fail("its MemoryTraits have backend {} and device_index {}, and must have {} and {}",
         quote(traits.backend), traits.device_index, quote(backend), index);
  }
  require_usable(&traits);
  if (auto* const kinds = extension_of<IMemoryKinds>(opened)) {
    if (IMemoryResource* const pinned = kinds->memory_of_kind(MemoryKind::pinned)) {
      pinned_cache_.emplace(unowned(*pinned), pinned_cache_capacity, following_use);
    }
    if (IMemoryResource* const managed = kinds->memory_of_kind(MemoryKind::managed)) {
      managed_cache_.emplace(unowned(*managed), default_cache_capacity(properties), following_use);
    }
  }
  default_stream_ =
      unowned(streams != nullptr ? bind_new_stream(nullptr) : timelines_.emplace_back(*this));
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

ResourcePtr DeviceState::resource_of_kind(MemoryKind kind) {
  if (kind == traits.kind) return unowned(cache);
  if (kind == MemoryKind::pinned && pinned_cache_) return unowned(*pinned_cache_);
  if (kind == MemoryKind::managed && managed_cache_) return unowned(*managed_cache_);
  return nullptr;
}

void DeviceState::release_cached() {
  run_finished_deferrals();
  cache.release_cached();
  if (pinned_cache_) pinned_cache_->release_cached();
  if (managed_cache_) managed_cache_->release_cached();
}

void DeviceState::require_usable(const MemoryTraits* memory) const {
  if (memory == nullptr || memory->backend == nullptr || !std::has_single_bit(memory->alignment)) {
    fail("{}: a memory resource's traits need a backend name and a power-of-two alignment", name);
  }
  const bool usable = is_host ? memory->host_accessible
                              : memory->device_accessible && memory->backend == backend &&
                                    memory->device_index == index;
  if (!usable) {
    fail("{} cannot use {} memory that belongs to {}, index {}", name, name_of(memory->kind),
         quote(memory->backend), memory->device_index);
  }
}

void DeviceState::retry_or_raise(Status status, plugin::Reply& reply, IMemoryResource& resource,
                                 const AllocationRequest& request, Allocation& allocation) {
  if (status == Status::out_of_memory && run_all_deferrals()) {
    status = resource.allocate(&request, &allocation, reply.message());
  }
  if (status == Status::ok) return;
  if (!is_host) note(status, reply);  // The cpu may be using a lost device's pinned memory.
  const std::string usage =
      &resource == &cache ? fmt::format(", with {} in use", format_bytes(limit.used_bytes())) : "";
  const char* const verb =
      status == Status::out_of_memory ? "is out of memory for" : "cannot allocate";
  reply.raise(status, fmt::format("{} {} {}{}: ", name, verb, format_bytes(request.bytes), usage));
}

Timeline& DeviceState::bind_new_stream(void* borrowed) {
  const std::lock_guard guard(timelines_mutex_);
  std::list<Timeline> spare;  // Made first, so that no later failure can leak the stream.
  spare.emplace_back(*this);
  plugin::Reply reply;
  IStream* stream = nullptr;
  if (!check(streams->open_stream(borrowed, &stream, reply.message()), reply, "opening a stream") ||
      stream == nullptr) {
    fail<std::runtime_error>("{} cannot {} a stream", name,
                             borrowed != nullptr ? "borrow" : "open");
  }
  for (Timeline& timeline : timelines_) {
    if (timeline.try_bind(stream)) return timeline;
  }
  spare.back().try_bind(stream);
  timelines_.splice(timelines_.end(), spare);
  return timelines_.back();
}

std::shared_ptr<Timeline> DeviceState::open_stream(void* borrowed) {
  require_alive();
  if (streams != nullptr) {
    return {&bind_new_stream(borrowed), [](Timeline* timeline) { timeline->unbind(); }};
  }
  if (borrowed != nullptr) fail("borrow: {} has no streams", name);
  return default_stream_;
}

Timeline* DeviceState::capturing_timeline() {
  const std::lock_guard guard(timelines_mutex_);
  for (Timeline& timeline : timelines_) {
    if (timeline.is_capturing()) return &timeline;
  }
  return nullptr;
}

void DeviceState::synchronize() {
  if (is_host) return;
  std::vector<Timeline*> all;
  {
    const std::lock_guard guard(timelines_mutex_);
    for (Timeline& timeline : timelines_) all.push_back(&timeline);
  }
  for (Timeline* timeline : all) timeline->refuse_capture("wait for the device");
  for (Timeline* timeline : all) timeline->drain();
  run_finished_deferrals();
  for (Timeline* timeline : all) timeline->throw_failure();
}

void DeviceState::note(Status status, const plugin::Reply& reply) noexcept {
  if (status != Status::device_lost) return;
  const std::lock_guard guard(lock_);
  if (!lost_) why_lost_ = reply;
  lost_ = true;
}

void DeviceState::raise(Status status, const plugin::Reply& reply, const char* operation,
                        const char* preposition) {
  note(status, reply);
  require_alive();
  reply.raise(status, fmt::format("{} {} {}: ", operation, preposition, name));
}

void DeviceState::throw_lost() { why_lost_.raise(Status::device_lost, name + " is lost: "); }

void DeviceState::fall_back(Fallback kind, const char* operation, const std::string& what) {
  if (forbids_fallbacks) throw WouldFallBack();
  if (strict) {
    fail<std::runtime_error>(
        "{} cannot do {} by itself, and strict mode refuses the way through the host", name, what);
  }
  if (is_profiling()) profile_fallback(operation, *this);
  if (fallbacks.at(static_cast<std::size_t>(kind))++ == 0) {
    log(LogLevel::info,
        fmt::format("{} cannot do {} by itself, so it goes through the host. Later fallbacks of "
                    "the kind \"{}\" are only counted.",
                    name, what, name_of(kind)));
  }
}

bool try_without_fallback(const std::function<void()>& steps) try {
  struct Scope {
    bool outer = std::exchange(forbids_fallbacks, true);
    ~Scope() { forbids_fallbacks = outer; }
  } const scope;
  steps();
  return true;
} catch (const WouldFallBack&) {
  return false;
}

}  // namespace tenon::detail
