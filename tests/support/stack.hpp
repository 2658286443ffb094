// Threads with stacks of a chosen size. POSIX only.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <functional>
#include <system_error>

namespace tenon::test {

/// Runs `work` on a new thread whose stack is `bytes` long, at `memory` if that is given.
inline void run_on_stack(std::size_t bytes, std::function<void()> work, void* memory = nullptr) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setguardsize(&attributes, 1 << 20);  // A large frame would step over one page.
  int error = memory != nullptr ? pthread_attr_setstack(&attributes, memory, bytes)
                                : pthread_attr_setstacksize(&attributes, bytes);
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  if (error == 0) error = pthread_create(&thread, &attributes, start, &work);
  pthread_attr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category(), "starting a thread");
  pthread_join(thread, nullptr);
}

}  // namespace tenon::test
