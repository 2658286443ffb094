#include "platform/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

namespace tenon::platform {
namespace {

char* map_anonymous(std::size_t bytes) {
  void* const address =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the macro's.
  return address == MAP_FAILED ? nullptr : static_cast<char*>(address);
}

std::size_t distance_to_huge_page(const char* address) {
  return -reinterpret_cast<std::uintptr_t>(address) % huge_page;
}

}  // namespace

// It starts on a huge page's boundary, so that only the tail needs small pages.
void* allocate_pages(std::size_t bytes) noexcept {
  char* start = map_anonymous(bytes);  // Recent kernels align most large mappings by themselves.
  if (start == nullptr) return nullptr;
  if (distance_to_huge_page(start) != 0) {
    ::munmap(start, bytes);
    char* const padded = map_anonymous(bytes + huge_page);
    if (padded == nullptr) return nullptr;
    const std::size_t skipped = distance_to_huge_page(padded);
    const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    start = padded + skipped;
    if (skipped != 0) ::munmap(padded, skipped);
    ::munmap(start + (bytes + page - 1) / page * page, huge_page - skipped);
  }
  advise_huge_pages(start, bytes, true);
  return start;
}

void free_pages(void* address, std::size_t bytes) noexcept { ::munmap(address, bytes); }

void* allocate_aligned(std::size_t bytes, std::size_t alignment) noexcept {
  void* address = nullptr;
  return ::posix_memalign(&address, alignment, bytes) == 0 ? address : nullptr;
}

void free_aligned(void* address) noexcept { std::free(address); }

}  // namespace tenon::platform
