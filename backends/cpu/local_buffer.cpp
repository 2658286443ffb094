#include "local_buffer.hpp"

#include <pthread.h>

#include <cstdlib>
#include <iterator>
#include <new>

namespace tenon::cpu {
namespace {

/// Pages that are never touched cost nothing.
struct Arena {
  Byte* top;
  alignas(cache_line) Byte bytes[256 << 10];
};

/// Null if it cannot be had. Unlike a `thread_local`, a key outlives the destructors of globals,
/// and does not abort the process when memory is short.
Arena* arena_of_this_thread() {
  static pthread_key_t key;
  static const bool has_key = pthread_key_create(&key, std::free) == 0;
  if (!has_key) return nullptr;
  if (void* const arena = pthread_getspecific(key)) return static_cast<Arena*>(arena);
  void* const memory = std::aligned_alloc(alignof(Arena), sizeof(Arena));
  if (memory == nullptr || pthread_setspecific(key, memory) != 0) {
    std::free(memory);
    return nullptr;
  }
  auto* const arena = new (memory) Arena;
  arena->top = arena->bytes;
  return arena;
}

}  // namespace

void LocalBuffer::allocate(std::int64_t bytes) {
  Arena* const arena = arena_of_this_thread();
  if (arena != nullptr && bytes <= std::end(arena->bytes) - arena->top) {
    top_ = &arena->top;
    data_ = arena->top;
    arena->top += round_up_to_lines(bytes);
  } else {
    heap_ = std::make_unique_for_overwrite<Byte[]>(bytes + cache_line);
    data_ = heap_.get() + bytes_to_next_line(heap_.get());
  }
}

}  // namespace tenon::cpu
