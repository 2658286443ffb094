// Per-thread free lists for the small objects behind a tensor.
#pragma once

#include <cstddef>
#include <new>

#include "support/poison.hpp"

namespace tenon::detail {

/// A base that makes `new T` and `delete` skip the heap in steady state.
template <class T>
class Recycled {
 public:
  static void* operator new(std::size_t bytes) {
    Spares& spares = spares_;
    return spares.count != 0 ? spares.take() : ::operator new(bytes);
  }

  static void operator delete(void* object) noexcept {
    Spares& spares = spares_;
    if (spares.count == spares.capacity) return overflow(object);
    poison(object, sizeof(T));
    spares.objects[spares.count++] = object;
  }

 private:
  static constexpr int max_spares = 32;

  // Trivially destructible, so tensors that die after the thread's destructors still find it.
  struct Spares {
    void* take() noexcept {
      void* const object = objects[--count];
      unpoison(object, sizeof(T));
      return object;
    }

    int count;
    int capacity;
    void* objects[max_spares];
  };

  struct Lifetime {
    Lifetime() { spares_.capacity = max_spares; }
    ~Lifetime() {
      while (spares_.count != 0) ::operator delete(spares_.take());
      spares_.capacity = 0;
    }
  };

  [[gnu::noinline]] static void overflow(void* object) noexcept {
    static thread_local const Lifetime lifetime;
    ::operator delete(object);
  }

  static inline thread_local Spares spares_{};
};

}  // namespace tenon::detail
