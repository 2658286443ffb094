// Host memory. Each function returns null if the system refuses.
#pragma once

#include <chrono>
#include <cstddef>

namespace tenon::platform {

inline constexpr std::size_t huge_page = 2 << 20;

/// Zeroed pages straight from the system, and huge ones where it gives them to any program.
void* allocate_pages(std::size_t bytes) noexcept;
void free_pages(void* address, std::size_t bytes) noexcept;

/// Whether the untouched pages of such memory should be huge ones. It is only a hint.
void advise_huge_pages(void* address, std::size_t bytes, bool is_wanted) noexcept;

/// Faults in pages of such memory with one call, where the system has one, and changes no value.
/// Returns the processor time that it took.
std::chrono::nanoseconds populate_pages(void* address, std::size_t bytes) noexcept;

/// From the heap. `alignment` is a power of two, and at least a pointer's.
void* allocate_aligned(std::size_t bytes, std::size_t alignment) noexcept;
void free_aligned(void* address) noexcept;

}  // namespace tenon::platform
