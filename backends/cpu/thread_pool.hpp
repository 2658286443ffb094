// The process's one thread pool.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "tenon/plugin/parallel.hpp"

namespace tenon::cpu {

/// A oneTBB arena of our own. No thread starts before the first job that needs one. After `fork`,
/// and once the process is exiting, jobs run on the calling thread.
class ThreadPool final : public IParallel {
 public:
  /// Less work does not repay a hand-over to another thread.
  static constexpr std::int64_t min_parallel_nanoseconds = 1500;

  /// A job that is not short is cut into tasks of about this length, which evens out threads that
  /// run at different speeds.
  static constexpr std::int64_t task_nanoseconds = 32'000;

  explicit ThreadPool(int threads);
  ~ThreadPool();

  std::int32_t thread_count() const noexcept override;
  Status run(std::int64_t count, std::int64_t grain, Task task, void* context,
             Message* message) noexcept override;

  /// As `run`, but it throws.
  void cover(std::int64_t count, std::int64_t grain, Task task, void* context);

  /// How many so much work repays.
  std::int64_t threads_for(std::int64_t nanoseconds) const noexcept {
    return std::clamp<std::int64_t>(2 * nanoseconds / min_parallel_nanoseconds, 1, thread_count());
  }

  /// Whether a job is one for `try_share` among so many.
  static bool is_short(std::int64_t nanoseconds, std::int64_t threads) noexcept {
    return nanoseconds < 300'000 * threads;
  }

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
