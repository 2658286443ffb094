#include "host_memory.hpp"

#include "platform/memory.hpp"

namespace tenon::cpu {
namespace {

using platform::huge_page;

MemoryTraits traits_of(std::uint32_t line_bytes, std::uint32_t simd_bytes) {
  MemoryTraits traits = host_memory_traits();
  traits.cache_line = line_bytes;
  traits.simd_bytes = simd_bytes;
  traits.zeroed_from_bytes = huge_page;
  return traits;
}

}  // namespace

HostMemory::HostMemory(std::uint32_t line_bytes, std::uint32_t simd_bytes)
    : MemoryResource(traits_of(line_bytes, simd_bytes)) {}

Allocation HostMemory::do_allocate(const AllocationRequest& request) {
  const bool is_large = request.bytes >= huge_page;
  void* const address = is_large ? platform::allocate_pages(request.bytes)
                                 : platform::allocate_aligned(request.bytes, traits()->alignment);
  if (address == nullptr) throw OutOfMemory("the system refused the allocation");
  return {address, is_large};
}

void HostMemory::deallocate(void* handle, std::uint64_t bytes, IWorkQueue* /*queue*/) noexcept {
  if (bytes >= huge_page) {
    platform::free_pages(handle, bytes);
  } else {
    platform::free_aligned(handle);
  }
}

}  // namespace tenon::cpu
