// Where tensors live.
#pragma once

#include <cstdint>

#include "tenon/plugin/abi.hpp"

namespace tenon {

enum class MemoryKind : std::int32_t { host = 0, device = 1, pinned = 2, managed = 3 };

/// As seen from the device that owns the memory: across a bus is low, a cpu's DRAM is medium, and a
/// GPU's own memory is high.
enum class BandwidthClass : std::int32_t { low = 0, medium = 1, high = 2 };
enum class LatencyClass : std::int32_t { low = 0, medium = 1, high = 2 };

/// All that the allocators and the transfer router know of memory; some of it only informs
/// programs. The defaults describe a device's own memory, which the host cannot read.
struct MemoryTraits {
  std::uint32_t struct_size = sizeof(MemoryTraits);
  MemoryKind kind = MemoryKind::device;
  const char* backend = "";  ///< The owner's name.
  std::int32_t device_index = 0;
  std::int32_t numa_node = -1;    ///< -1: not bound to one.
  std::uint32_t alignment = 256;  ///< Of every allocation; a power of two.
  std::uint32_t cache_line = 64;
  std::uint32_t simd_bytes = 0;  ///< The widest vector access; 0 if there is none.
  BandwidthClass bandwidth = BandwidthClass::high;
  LatencyClass latency = LatencyClass::high;
  bool host_accessible = false;  ///< Handles are host addresses.
  bool device_accessible = true;
  /// Handles are addresses on the device, so two that differ may still reach the same bytes.
  bool handles_are_addresses = false;
  bool cache_coherent = false;  ///< Host and device see each other's writes with no flush.
  bool needs_host_sync = true;  ///< The host must wait for the device before it touches this.
  bool zero_copy = false;       ///< Host and device use the same pages.
  bool atomics = false;
  bool concurrent_access = false;  ///< Host threads may work on different bytes at once.
  /// The resource heeds the queues that it is given. Any other is given none: the core frees its
  /// memory only when no queued work uses it.
  bool stream_ordered = false;
  /// Allocations of this size and more arrive zeroed at no cost. 0: none do.
  std::uint64_t zeroed_from_bytes = 0;
};

/// Ordinary memory of the process: the starting point for a host resource of your own.
constexpr MemoryTraits host_memory_traits() {
  MemoryTraits traits;
  traits.kind = MemoryKind::host;
  traits.backend = "cpu";
  traits.alignment = 64;
  traits.bandwidth = BandwidthClass::medium;
  traits.latency = LatencyClass::low;
  traits.host_accessible = true;
  traits.handles_are_addresses = true;
  traits.cache_coherent = true;
  traits.needs_host_sync = false;
  traits.zero_copy = true;
  traits.atomics = true;
  traits.concurrent_access = true;
  return traits;
}

/// A stream, as a memory resource sees it. The core implements it, and never destroys one.
class IWorkQueue {
 public:
  /// Grows with each piece of work that is queued.
  virtual std::uint64_t position() const noexcept = 0;

  /// Whether the work up to `position` is known to be done. Does not ask the device.
  virtual bool has_passed(std::uint64_t position) const noexcept = 0;

  /// Returns at once, with the work unfinished, while the stream is being captured into a graph.
  virtual void wait_for(std::uint64_t position) noexcept = 0;

  /// Null if the device has no streams, or the stream has been released. It is valid while the
  /// program has a handle to the stream, which it has during `allocate`.
  virtual void* native_handle() noexcept = 0;

 protected:
  ~IWorkQueue() = default;
};

struct AllocationRequest {
  std::uint32_t struct_size = sizeof(AllocationRequest);
  /// The caller wants zeros, and writes them itself unless the result says `zeroed`.
  bool prefer_zeroed = false;
  std::uint64_t bytes = 0;  ///< Never 0.
  /// Where the memory is first used. With null, it must be usable anywhere at once.
  IWorkQueue* queue = nullptr;
};

struct Allocation {
  void* handle = nullptr;  ///< Opaque unless the memory is host-accessible. Never null.
  bool zeroed = false;
  bool idle = false;  ///< It is usable anywhere at once, even though the request named a queue.
};

class IMemoryResource {
 public:
  /// Constant, and valid for as long as the resource.
  virtual const MemoryTraits* traits() const noexcept = 0;

  virtual Status allocate(const AllocationRequest* request, Allocation* result,
                          Message* message) noexcept = 0;

  /// `bytes` is what was requested. Work already in `queue`, if any, may still use the memory.
  virtual void deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept = 0;

  /// Names a live allocation, for diagnostics. `name` is valid only during the call.
  virtual void label(void* handle, const char* name) noexcept = 0;

 protected:
  ~IMemoryResource() = default;
};

/// An extension of a device that has more kinds of memory than its own.
class IMemoryKinds {
 public:
  static constexpr const char* interface_name = "tenon.memory_kinds";
  static constexpr std::uint32_t interface_version = 1;

  /// Null for a kind that the device lacks.
  virtual IMemoryResource* memory_of_kind(MemoryKind kind) noexcept = 0;

 protected:
  ~IMemoryKinds() = default;
};

}  // namespace tenon
