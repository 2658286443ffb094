#include "host_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace tenon::cpu {
namespace {

constexpr std::uint64_t huge_page = 2 << 20;

MemoryTraits traits_of(std::uint32_t line_bytes, std::uint32_t simd_bytes) {
  MemoryTraits traits = host_memory_traits();
  traits.cache_line = line_bytes;
  traits.simd_bytes = simd_bytes;
  traits.zeroed_from_bytes = huge_page;
  return traits;
}

[[noreturn]] void throw_refused() { throw OutOfMemory("the system refused the allocation"); }

char* map(std::uint64_t bytes) {
  void* const address =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) throw_refused();  // NOLINT(performance-no-int-to-ptr): the macro's.
  return static_cast<char*>(address);
}

std::uint64_t distance_to_huge_page(const char* address) {
  return -reinterpret_cast<std::uintptr_t>(address) % huge_page;
}

/// Starts on a huge page's boundary, so that only the tail needs small pages.
void* map_aligned(std::uint64_t bytes) {
  char* start = map(bytes);  // Recent kernels align most large mappings by themselves.
  if (distance_to_huge_page(start) != 0) {
    munmap(start, bytes);
    char* const padded = map(bytes + huge_page);
    const std::uint64_t skipped = distance_to_huge_page(padded);
    const auto page = static_cast<std::uint64_t>(getpagesize());
    start = padded + skipped;
    if (skipped != 0) munmap(padded, skipped);
    munmap(start + (bytes + page - 1) / page * page, huge_page - skipped);
  }
  madvise(start, bytes, MADV_HUGEPAGE);  // Only a hint: small pages work too.
  return start;
}

}  // namespace

HostMemory::HostMemory(std::uint32_t line_bytes, std::uint32_t simd_bytes)
    : MemoryResource(traits_of(line_bytes, simd_bytes)) {}

Allocation HostMemory::do_allocate(const AllocationRequest& request) {
  if (request.bytes >= huge_page) return {map_aligned(request.bytes), true};
  void* address = nullptr;
  if (posix_memalign(&address, traits()->alignment, request.bytes) != 0) throw_refused();
  return {address, false};
}

void HostMemory::deallocate(void* handle, std::uint64_t bytes, IWorkQueue* /*queue*/) noexcept {
  if (bytes >= huge_page) {
    munmap(handle, bytes);
  } else {
    std::free(handle);
  }
}

}  // namespace tenon::cpu
