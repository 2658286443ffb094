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

  /// Gives each of at most `threads` one range of a short job, whose `nanoseconds` of work are
  /// spread evenly. The ranges are the same each time, so a thread's cache may still hold its data.
  /// False, with nothing done, while another thread is sharing a job.
  bool try_share(std::int64_t count, std::int64_t threads, std::int64_t nanoseconds, Task task,
                 void* context) noexcept;

 private:
  struct Workers;
  int threads_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace tenon::cpu
