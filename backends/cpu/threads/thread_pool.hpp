// The process's one thread pool and scheduler.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>

#include "float_environment.hpp"
#include "tenon/plugin/parallel.hpp"
#include "threads/handoff_meter.hpp"
#include "threads/read_ahead.hpp"
#include "threads/schedule.hpp"

namespace tenon::cpu {

struct ParallelJob;

/// A job recruits the workers that are free, so jobs may nest and may come from several threads.
/// A worker starts at the first job that needs it. If it cannot, and in a child of `fork`, the
/// calling thread does its share.
class ThreadPool final : public IParallel {
 public:
  explicit ThreadPool(const Tuning& tuning);
  ~ThreadPool();

  const Tuning& tuning() const { return tuning_; }

  /// Covers [0, count) with calls of `body(begin, end)`. The caller must have the default
  /// floating-point environment if the body needs it; the other threads are given it.
  /// If calls throw, one of the exceptions is rethrown once all have ended.
  template <class Body>
  void parallel_for(std::int64_t count, Cost cost, const Body& body) {
    if (count == 1 || !cost.is_worth_sharing()) return body(std::int64_t{0}, count);
    execute(Schedule::of(tuning_, count, cost, handoff_.round_trip()), cost.work, nullptr, &body,
            [](const void* erased, Range range, ReadAhead* /*ahead*/) {
              const DefaultFloatEnvironment environment;
              (*static_cast<const Body*>(erased))(range.begin, range.end);
            });
  }

  /// As `parallel_for`, with a thread for each of `parts`, which are no more than the threads. It
  /// calls `body(part, ahead)` with the `ReadAhead` of the thread, which is `own` for the caller.
  /// A thread advances it whenever it waits: for the others to end, and for its next job.
  template <class Body>
  void for_each_part(std::int64_t parts, Cost cost, ReadAhead& own, const Body& body) {
    execute({.count = parts, .threads = parts}, cost.work, &own, &body,
            [](const void* erased, Range range, ReadAhead* ahead) {
              const DefaultFloatEnvironment environment;
              for (std::int64_t part = range.begin; part < range.end; ++part)
                (*static_cast<const Body*>(erased))(part, *ahead);
            });
  }

  std::int32_t thread_count() const noexcept override;
  Status run(std::int64_t count, std::int64_t grain, Task task, void* context,
             Message* message) noexcept override;

 private:
  using Clock = std::chrono::steady_clock;
  struct Worker;

  void execute(const Schedule& schedule, std::int64_t work, ReadAhead* ahead, const void* body,
               void (*call)(const void*, Range, ReadAhead*));
  bool follows_another_job() noexcept;
  void run_team(ParallelJob& job, int first, int end, bool may_wake, ReadAhead* ahead) noexcept;
  int recruit(int first, int end, bool may_wake) noexcept;
  bool try_reserve(Worker& worker, bool may_wake) noexcept;
  bool try_start(Worker& worker) noexcept;

  Tuning tuning_;
  std::unique_ptr<Worker[]> workers_;  ///< By number within a job, in which the caller is 0.
  HandoffMeter handoff_;
  alignas(64) std::atomic<Clock::time_point> last_job_{};
  std::atomic<Clock::time_point> next_start_{};
};

}  // namespace tenon::cpu
