// The process's one thread pool.
#pragma once

#include <cstdint>
#include <memory>

#include "tenon/plugin/parallel.hpp"

namespace tenon::cpu {

/// A oneTBB arena of our own. No thread starts before the first job that needs one. After `fork`,
/// and once the process is exiting, jobs run on the calling thread.
class ThreadPool final : public IParallel {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  std::int32_t thread_count() const noexcept override;
  void run(std::int64_t count, std::int64_t grain, Task task, void* context) noexcept override;

  /// `body(begin, end)` must not throw.
  template <class Body>
  void for_ranges(std::int64_t count, std::int64_t grain, Body body) noexcept {
    const auto task = [](void* context, std::int64_t begin, std::int64_t end) noexcept {
      (*static_cast<Body*>(context))(begin, end);
    };
    run(count, grain, task, &body);
  }

 private:
  struct Arena;
  int threads_;
  std::unique_ptr<Arena> arena_;
};

}  // namespace tenon::cpu
