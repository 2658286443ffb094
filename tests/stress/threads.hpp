#pragma once

#include <functional>
#include <future>
#include <vector>

namespace tenon::test {

inline constexpr int thread_count = 8;

/// Calls `body(thread)` on so many threads at once. Throws what one of them throws.
inline void on_threads(const std::function<void(int thread)>& body) {
  std::vector<std::future<void>> runs(thread_count);
  for (int thread = 0; thread < thread_count; ++thread) {
    runs[thread] = std::async(std::launch::async, body, thread);
  }
  for (std::future<void>& run : runs) run.get();
}

}  // namespace tenon::test
