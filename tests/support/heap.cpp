#include "support/heap.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace tenon::test::heap {
namespace {

// Relaxed, so that they hide no race from ThreadSanitizer.
std::atomic<std::int64_t> asked{0};
std::atomic<std::int64_t> total_bytes{0};
std::atomic<std::int64_t> live{0};
std::atomic<std::int64_t> first_failure{0};
std::atomic<std::int64_t> end_of_failures{0};

// Never inlined: GCC would take the `free` for a mismatch with `new`.
[[gnu::noinline]] void* try_allocate(std::size_t bytes, std::size_t alignment) noexcept {
  const std::int64_t number = asked.fetch_add(1, std::memory_order_relaxed);
  if (number < end_of_failures && number >= first_failure) return nullptr;
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, alignof(std::max_align_t)), bytes) != 0) {
    return nullptr;
  }
  total_bytes.fetch_add(static_cast<std::int64_t>(bytes), std::memory_order_relaxed);
  live.fetch_add(1, std::memory_order_relaxed);
  return memory;
}

void* allocate(std::size_t bytes, std::align_val_t alignment = {}) {
  void* const memory = try_allocate(bytes, static_cast<std::size_t>(alignment));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

[[gnu::noinline]] void release(void* memory) noexcept {
  if (memory != nullptr) live.fetch_sub(1, std::memory_order_relaxed);
  std::free(memory);
}

}  // namespace

std::int64_t allocations() { return asked; }
std::int64_t allocated_bytes() { return total_bytes; }
std::int64_t live_blocks() { return live; }

void fail_after(std::int64_t successes, std::int64_t failures) {
  first_failure = asked + successes;
  end_of_failures = first_failure + failures;
}

bool stop_failing() {
  end_of_failures = 0;
  return asked > first_failure;
}

}  // namespace tenon::test::heap

// A sanitizer has its own of each, so none can be left to call the others.
using std::align_val_t;
using std::nothrow_t;
using std::size_t;
namespace heap = tenon::test::heap;

void* operator new(size_t bytes) { return heap::allocate(bytes); }
void* operator new[](size_t bytes) { return heap::allocate(bytes); }
void* operator new(size_t bytes, align_val_t to) { return heap::allocate(bytes, to); }
void* operator new[](size_t bytes, align_val_t to) { return heap::allocate(bytes, to); }
void* operator new(size_t bytes, const nothrow_t&) noexcept { return heap::try_allocate(bytes, 0); }
void* operator new[](size_t bytes, const nothrow_t&) noexcept {
  return heap::try_allocate(bytes, 0);
}
void* operator new(size_t bytes, align_val_t to, const nothrow_t&) noexcept {
  return heap::try_allocate(bytes, static_cast<size_t>(to));
}
void operator delete(void* memory) noexcept { heap::release(memory); }
void operator delete[](void* memory) noexcept { heap::release(memory); }
void operator delete(void* memory, size_t) noexcept { heap::release(memory); }
void operator delete[](void* memory, size_t) noexcept { heap::release(memory); }
void operator delete(void* memory, align_val_t) noexcept { heap::release(memory); }
void operator delete[](void* memory, align_val_t) noexcept { heap::release(memory); }
void operator delete(void* memory, size_t, align_val_t) noexcept { heap::release(memory); }
void operator delete[](void* memory, size_t, align_val_t) noexcept { heap::release(memory); }
