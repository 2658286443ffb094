// Lets AddressSanitizer see into memory that Tenon recycles. Does nothing in other builds.
#pragma once

#include <cstddef>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) static_cast<void>(0)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) static_cast<void>(0)
#endif

namespace tenon::platform {

inline void poison([[maybe_unused]] void* address, [[maybe_unused]] std::size_t bytes) noexcept {
  ASAN_POISON_MEMORY_REGION(address, bytes);
}

inline void unpoison([[maybe_unused]] void* address, [[maybe_unused]] std::size_t bytes) noexcept {
  ASAN_UNPOISON_MEMORY_REGION(address, bytes);
}

}  // namespace tenon::platform
