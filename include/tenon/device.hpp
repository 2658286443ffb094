// Devices, chosen by name.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/export.hpp"
#include "tenon/plugin/backend.hpp"
#include "tenon/plugin/families.hpp"

namespace tenon {

namespace detail {
class DeviceState;
}

/// Each allocation shares ownership of its resource, so it may outlive every other handle.
using ResourcePtr = std::shared_ptr<IMemoryResource>;

/// Of a device's built-in resource.
struct MemoryUsage {
  std::uint64_t reserved_bytes = 0;  ///< Taken from the backend: in use, or cached.
  std::uint64_t cached_bytes = 0;
};

/// What a backend could not do by itself, so that the core took the data through the host.
enum class Fallback {
  copy,  ///< A copy within the device.
  fill,
  strided_transfer,  ///< An upload or download of a view with gaps.
  peer_copy,         ///< A copy between two devices of one backend.

// Then each job family, by its name in plugin/families.hpp: `elementwise`, `matmul` and so on.
#define TENON_ENUMERATOR(name, Interface) name,
  TENON_EACH_FAMILY(TENON_ENUMERATOR)
#undef TENON_ENUMERATOR
};

#define TENON_COUNT(name, Interface) +1  // NOLINT(bugprone-macro-parentheses): a term of a sum.
inline constexpr int fallback_kinds = 4 TENON_EACH_FAMILY(TENON_COUNT);
#undef TENON_COUNT

/// A handle that is free to copy. A device stays open until the process ends.
class TENON_API Device {
 public:
  /// The cpu.
  Device();
  /// As `tenon::device`.
  explicit Device(std::string_view name);
  explicit Device(detail::DeviceState& state) noexcept : state_(&state) {}

  /// As "cpu:0".
  const std::string& name() const noexcept;
  const std::string& backend() const noexcept;
  int index() const noexcept;
  const DeviceProperties& properties() const noexcept;

  /// Whether the device's own kernels copy and convert `dtype`. Any device can store any dtype.
  bool handles_natively(DType dtype) const noexcept;

  /// Waits for the work on all its streams, and throws if any of it failed.
  void synchronize() const;

  /// Where new tensors are allocated. Built in: a cache, over a limit, over `backend_resource()`.
  ResourcePtr memory_resource() const;

  /// A cached resource of that kind, or null if the backend has none. A cpu tensor in a device's
  /// pinned memory moves to and from that device at full speed, and without blocking.
  ResourcePtr memory_resource(MemoryKind kind) const;

  /// For later allocations, from any thread. Null restores the built-in resource.
  void set_memory_resource(ResourcePtr resource) const;

  /// The backend's own allocator, with no cache or limit.
  ResourcePtr backend_resource() const noexcept;

  /// These four act on the built-in resource. The limit counts reserved bytes.
  void set_memory_limit(std::uint64_t bytes) const;
  void set_cache_capacity(std::uint64_t bytes) const;
  void release_cached() const;
  MemoryUsage memory_usage() const;

  /// Calls that have fallen back. The first of each kind is logged, as information.
  std::uint64_t fallback_count(Fallback kind) const;
  std::uint64_t fallback_count() const;

  /// In strict mode, a call that would fall back throws `std::runtime_error` instead.
  void set_strict(bool strict) const noexcept;
  bool is_strict() const noexcept;

  /// An optional interface of the backend, or null.
  template <class Interface>
  Interface* extension() const {
    return extension_of<Interface>(as_interface());
  }

  IDevice& as_interface() const noexcept;
  detail::DeviceState& state() const noexcept { return *state_; }

  friend bool operator==(Device, Device) = default;

 private:
  detail::DeviceState* state_;
};

/// `name` is "backend" or "backend:index", in any case, or "auto": the first GPU, else the first
/// accelerator, else the cpu, with vendors' backends before vulkan, and that before opencl. A
/// missing device is a `std::runtime_error` that says why.
TENON_API Device device(std::string_view name);

/// Every device that opens. This starts every backend's driver.
TENON_API std::vector<Device> devices();

/// Of a backend, such as "cuda"; 0 if it is missing. This starts its driver, and opens no device.
TENON_API int device_count(std::string_view backend);

/// Returns the cached memory of every open device to its backend.
TENON_API void release_cached();

TENON_API std::string_view name_of(DeviceKind kind);
TENON_API std::string_view name_of(MemoryKind kind);
TENON_API std::string_view name_of(Fallback kind);

TENON_API std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace tenon
