#include "memory.hpp"

#include <unistd.h>

#include <string>

#include "scopes.hpp"

namespace tenon::cuda {
namespace {

MemoryTraits traits_of(const Hardware& hardware, MemoryKind kind) {
  const bool is_integrated = hardware.attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0;
  MemoryTraits traits;
  traits.kind = kind;
  traits.backend = "cuda";
  traits.device_index = hardware.index;
  traits.alignment = 256;  // The least that CUDA's programming guide promises of any allocation.
  traits.cache_line = 128;
  traits.simd_bytes = 16;
  traits.bandwidth = is_integrated ? BandwidthClass::medium : BandwidthClass::high;
  traits.handles_are_addresses = true;
  traits.atomics = true;
  traits.host_accessible = traits.concurrent_access = kind != MemoryKind::device;
  if (kind == MemoryKind::pinned) {
    if (!is_integrated) traits.bandwidth = BandwidthClass::low;
    traits.atomics = hardware.attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED) != 0;
    traits.cache_coherent = traits.zero_copy = true;
    traits.needs_host_sync = false;
  } else if (kind == MemoryKind::managed) {
    // Without this ability, the host faults on any managed page while any kernel runs.
    traits.cache_coherent = hardware.attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) != 0;
    traits.needs_host_sync = !traits.cache_coherent;
    traits.zero_copy = is_integrated;
  }
  return traits;
}

std::uint64_t capacity_of(const Hardware& hardware, MemoryKind kind) {
  const std::uint64_t host = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return (kind != MemoryKind::pinned ? hardware.memory_bytes : 0) +
         (kind != MemoryKind::device ? host : 0);
}

std::string mebibytes(std::uint64_t bytes) { return std::to_string(bytes >> 20) + " MiB"; }

void* allocate_on_device(std::uint64_t bytes, bool is_managed) {
  CUdeviceptr address = 0;
  try {
    is_managed ? TENON_CU(cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL)
               : TENON_CU(cuMemAlloc, &address, bytes);
  } catch (const OutOfMemory& error) {
    std::size_t free = 0;
    std::size_t total = 0;
    TENON_CU(cuMemGetInfo, &free, &total);
    throw OutOfMemory(error.what() + ("; the GPU has " + mebibytes(free)) + " free of " +
                      mebibytes(total));
  }
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): CUDA's type.
}

}  // namespace

Memory::Memory(const Hardware& hardware, MemoryKind kind)
    : MemoryResource(traits_of(hardware, kind)),
      context_(hardware.context),
      capacity_(capacity_of(hardware, kind)) {}

Allocation Memory::do_allocate(const AllocationRequest& request) {
  // The driver grants managed memory that it can never back.
  if (request.bytes > capacity_) throw OutOfMemory("there are only " + mebibytes(capacity_));
  const NvtxRange range("allocate");
  const InContext scope(context_);
  const RelaxedCapture relaxed;
  const MemoryKind kind = traits()->kind;
  if (kind != MemoryKind::pinned) {
    return {allocate_on_device(request.bytes, kind == MemoryKind::managed)};
  }
  void* address = nullptr;
  TENON_CU(cuMemHostAlloc, &address, request.bytes,
           CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
  return {address};
}

// These fail only if the context, and its memory with it, is gone.
void Memory::deallocate(void* handle, std::uint64_t /*bytes*/, IWorkQueue* /*queue*/) noexcept {
  const ContextScope scope(context_);
  if (scope.has_failed()) return;
  const NvtxRange range("free");
  const RelaxedCapture relaxed;
  traits()->kind == MemoryKind::pinned ? api.cuMemFreeHost(handle)
                                       : api.cuMemFree(address_of(handle));
}

}  // namespace tenon::cuda
