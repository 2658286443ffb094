#include "cuda_hip/memory.hpp"

#include <string>

#include "cuda_hip/scopes.hpp"
#include "platform/machine.hpp"

namespace tenon::cuda_hip {
namespace {

MemoryTraits traits_of(const Hardware& hardware, MemoryKind kind) {
  MemoryTraits traits;
  traits.kind = kind;
  traits.backend = api.name;
  traits.device_index = hardware.index;
  traits.alignment = 256;  // The least that either API promises of any allocation.
  traits.cache_line = 128;
  traits.simd_bytes = 16;
  traits.bandwidth = hardware.is_integrated ? BandwidthClass::medium : BandwidthClass::high;
  traits.handles_are_addresses = true;
  traits.atomics = true;
  traits.host_accessible = traits.concurrent_access = kind != MemoryKind::device;
  if (kind == MemoryKind::pinned) {
    if (!hardware.is_integrated) traits.bandwidth = BandwidthClass::low;
    traits.atomics = hardware.has_host_atomics;
    traits.cache_coherent = traits.zero_copy = true;
    traits.needs_host_sync = false;
  } else if (kind == MemoryKind::managed) {
    // Without this ability, the host faults on any managed page while any kernel runs.
    traits.cache_coherent = hardware.has_concurrent_managed_access;
    traits.needs_host_sync = !traits.cache_coherent;
    traits.zero_copy = hardware.is_integrated;
  }
  return traits;
}

std::uint64_t capacity_of(const Hardware& hardware, MemoryKind kind) {
  const std::uint64_t host = platform::inspect_machine().memory_bytes;
  return (kind != MemoryKind::pinned ? hardware.memory_bytes : 0) +
         (kind != MemoryKind::device ? host : 0);
}

std::string mebibytes(std::uint64_t bytes) { return std::to_string(bytes >> 20) + " MiB"; }

void* allocate_on_device(std::uint64_t bytes, bool is_managed) {
  void* address = nullptr;
  try {
    is_managed ? api.allocate_managed(&address, bytes, attach_global)
               : api.allocate(&address, bytes);
  } catch (const OutOfMemory& error) {
    std::size_t free = 0;
    std::size_t total = 0;
    api.get_memory_info(&free, &total);
    throw OutOfMemory(error.what() + ("; the GPU has " + mebibytes(free)) + " free of " +
                      mebibytes(total));
  }
  return address;
}

}  // namespace

Memory::Memory(const Hardware& hardware, MemoryKind kind)
    : MemoryResource(traits_of(hardware, kind)),
      context_(hardware.context),
      capacity_(capacity_of(hardware, kind)) {}

Allocation Memory::do_allocate(const AllocationRequest& request) {
  // The driver grants managed memory that it can never back.
  if (request.bytes > capacity_) throw OutOfMemory("there are only " + mebibytes(capacity_));
  const ProfilerRange range("allocate");
  const InContext scope(context_);
  const RelaxedCapture relaxed;
  const MemoryKind kind = traits()->kind;
  if (kind != MemoryKind::pinned) {
    return {allocate_on_device(request.bytes, kind == MemoryKind::managed)};
  }
  void* address = nullptr;
  api.allocate_pinned(&address, request.bytes, api.pinned_flags);
  return {address};
}

// These fail only if the context, and its memory with it, is gone.
void Memory::deallocate(void* handle, std::uint64_t /*bytes*/, IWorkQueue* /*queue*/) noexcept {
  const ContextScope scope(context_);
  if (scope.has_failed()) return;
  const ProfilerRange range("free");
  const RelaxedCapture relaxed;
  (traits()->kind == MemoryKind::pinned ? api.free_pinned : api.free).attempt(handle);
}

}  // namespace tenon::cuda_hip
