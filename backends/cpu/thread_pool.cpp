#include "thread_pool.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

namespace tenon::cpu {
namespace {

// A forked child has oneTBB's locks but not its threads, and at exit oneTBB may be torn down before
// a global tensor's owner is.
std::atomic<bool> workers_gone{false};

void lose_workers() { workers_gone = true; }

}  // namespace

struct ThreadPool::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

ThreadPool::ThreadPool(int threads) : threads_(threads), arena_(std::make_unique<Arena>(threads)) {
  if (pthread_atfork(nullptr, nullptr, lose_workers) != 0 || std::atexit(lose_workers) != 0) {
    throw std::bad_alloc();
  }
}

ThreadPool::~ThreadPool() = default;

std::int32_t ThreadPool::thread_count() const noexcept { return workers_gone ? 1 : threads_; }

void ThreadPool::run(std::int64_t count, std::int64_t grain, Task task, void* context) noexcept {
  if (count <= 0) return;
  grain = std::max<std::int64_t>(grain, 1);
  if (count <= grain || thread_count() == 1) return task(context, 0, count);

  using Range = tbb::blocked_range<std::int64_t>;
  const Range all(0, count, grain);
  const auto body = [&](const Range& range) { task(context, range.begin(), range.end()); };
  arena_->execute([&] {
    // Isolated, so that a cancelled task group of the caller's cannot skip part of the job.
    tbb::task_group_context group(tbb::task_group_context::isolated);
    // A short job gives each thread the same part every time, which its cache may still hold.
    constexpr std::int64_t short_job_grains = 8;
    if (count / grain <= short_job_grains * threads_) {
      tbb::parallel_for(all, body, tbb::static_partitioner(), group);
    } else {
      tbb::parallel_for(all, body, tbb::auto_partitioner(), group);
    }
  });
}

}  // namespace tenon::cpu
