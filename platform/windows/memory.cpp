#include "platform/memory.hpp"

#include <malloc.h>

#include "platform/windows/win32.hpp"

namespace tenon::platform {

// Large pages need a privilege that users do not have.
void* allocate_pages(std::size_t bytes) noexcept {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void free_pages(void* address, std::size_t /*bytes*/) noexcept {
  VirtualFree(address, 0, MEM_RELEASE);
}

void advise_huge_pages(void* /*address*/, std::size_t /*bytes*/, bool /*is_wanted*/) noexcept {}

std::chrono::nanoseconds populate_pages(void* /*address*/, std::size_t /*bytes*/) noexcept {
  return {};
}

void* allocate_aligned(std::size_t bytes, std::size_t alignment) noexcept {
  return _aligned_malloc(bytes, alignment);
}

void free_aligned(void* address) noexcept { _aligned_free(address); }

}  // namespace tenon::platform
