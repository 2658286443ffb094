// Per-thread free lists for the small objects behind a tensor.
#pragma once

#include <cstddef>
#include <new>

#include "platform/poison.hpp"
#include "platform/system.hpp"

namespace tenon::detail {

/// A base that makes `new T` and `delete` skip the heap in steady state. Where `thread_local` is
/// emulated, a list could not be emptied when its thread ends, so there is none.
template <class T>
class Recycled {
 public:
  static void* operator new(std::size_t bytes) {
    if constexpr (!platform::has_native_thread_local) return ::operator new(bytes);
    FreeList& list = free_list_;
    return list.count != 0 ? list.take() : ::operator new(bytes);
  }

  static void operator delete(void* object) noexcept {
    if constexpr (!platform::has_native_thread_local) return ::operator delete(object);
    FreeList& list = free_list_;
    if (list.count == list.capacity) return overflow(object);
    platform::poison(object, sizeof(T));
    list.objects[list.count++] = object;
  }

 private:
  static constexpr int max_objects = 32;

  // Trivially destructible, so tensors that die after the thread's destructors still find it.
  struct FreeList {
    void* take() noexcept {
      void* const object = objects[--count];
      platform::unpoison(object, sizeof(T));
      return object;
    }

    int count;
    int capacity;
    void* objects[max_objects];
  };

  struct Lifetime {
    Lifetime() { free_list_.capacity = max_objects; }
    ~Lifetime() {
      while (free_list_.count != 0) ::operator delete(free_list_.take());
      free_list_.capacity = 0;
    }
  };

  [[gnu::noinline]] static void overflow(void* object) noexcept {
    static thread_local const Lifetime lifetime;
    ::operator delete(object);
  }

  static inline thread_local FreeList free_list_{};
};

}  // namespace tenon::detail
