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

  /// As `run`, for about `microseconds` of work that is spread evenly over [0, count).
  void share(std::int64_t count, std::int64_t microseconds, Task task, void* context) noexcept;

 private:
  struct Workers;
  int threads_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace tenon::cpu
