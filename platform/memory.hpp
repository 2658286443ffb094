// Host memory. Each function returns null if the system refuses.
#pragma once

#include <cstddef>

namespace tenon::platform {

inline constexpr std::size_t huge_page = 2 << 20;

/// Zeroed pages straight from the system, and huge ones where it gives them to any program.
void* allocate_pages(std::size_t bytes) noexcept;
void free_pages(void* address, std::size_t bytes) noexcept;

/// From the heap. `alignment` is a power of two, and at least a pointer's.
void* allocate_aligned(std::size_t bytes, std::size_t alignment) noexcept;
void free_aligned(void* address) noexcept;

}  // namespace tenon::platform
