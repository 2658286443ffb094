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

  /// For work of `units` microseconds or so that is spread evenly over [0, count). `body(begin,
  /// end)` must not throw.
  template <class Body>
  void share(std::int64_t count, std::int64_t units, Body body) noexcept {
    const auto task = [](void* context, std::int64_t begin, std::int64_t end) noexcept {
      (*static_cast<Body*>(context))(begin, end);
    };
    share(count, units, task, &body);
  }

 private:
  void share(std::int64_t count, std::int64_t units, Task task, void* context) noexcept;

  struct Workers;
  int threads_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace tenon::cpu
