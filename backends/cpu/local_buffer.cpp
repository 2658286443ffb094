#include "local_buffer.hpp"

#include <iterator>
#include <new>

#include "platform/thread.hpp"

namespace tenon::cpu {
namespace {

/// Pages that are never touched cost nothing.
struct Arena {
  Byte* top;
  alignas(cache_line) Byte bytes[256 << 10];
};

/// Null if it cannot be had.
Arena* arena_of_this_thread() {
  static const platform::ThreadSlot slot;
  if (void* const arena = slot.get()) return static_cast<Arena*>(arena);
  void* const memory = platform::allocate_aligned(sizeof(Arena), alignof(Arena));
  if (memory == nullptr || !slot.set(memory)) {
    platform::free_aligned(memory);
    return nullptr;
  }
  auto* const arena = new (memory) Arena;
  arena->top = arena->bytes;
  platform::poison(arena->bytes, sizeof arena->bytes);
  return arena;
}

}  // namespace

void LocalBuffer::allocate(std::int64_t bytes) {
  Arena* const arena = arena_of_this_thread();
  if (arena != nullptr && bytes <= std::end(arena->bytes) - arena->top) {
    top_ = &arena->top;
    data_ = arena->top;
    arena->top += round_up_to_lines(bytes);
    platform::unpoison(data_, arena->top - data_);
  } else {
    data_ = static_cast<Byte*>(platform::allocate_aligned(round_up_to_lines(bytes), cache_line));
    if (data_ == nullptr) throw std::bad_alloc();
  }
}

}  // namespace tenon::cpu
