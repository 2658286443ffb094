#include "thread_pool.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "tenon/plugin/errors.hpp"
#include "worker_mailbox.hpp"

namespace tenon::cpu {
namespace {

// A forked child has oneTBB's locks but not its threads, and at exit oneTBB may be torn down before
// a global tensor's owner is.
std::atomic<bool> workers_gone{false};

/// Waking a thread costs the caller about a tenth of this.
constexpr std::int64_t nanoseconds_to_wake_for = 50'000;

/// A part's way to another core and back, during which the caller works.
constexpr std::int64_t hand_over_nanoseconds = 500;

void lose_workers() { workers_gone = true; }

}  // namespace

struct ThreadPool::Workers {
  explicit Workers(int threads) : arena(threads), mailboxes(threads - 1) {}

  /// Sends for workers only if waking them pays: for this job, or for a series that it seems part
  /// of.
  bool gather(std::size_t helpers, std::int64_t nanoseconds) noexcept {
    const auto wanted = std::span(mailboxes).first(helpers);
    if (std::all_of(wanted.begin(), wanted.end(), std::mem_fn(&WorkerMailbox::has_worker)))
      return true;
    const auto previous = std::exchange(last_missed, WorkerMailbox::Clock::now());
    if (nanoseconds < nanoseconds_to_wake_for &&
        last_missed - previous > WorkerMailbox::spin_timeout)
      return false;
    for (WorkerMailbox& mailbox : wanted) {
      if (mailbox.has_worker()) continue;
      mailbox.set_has_worker(true);
      try {
        arena.enqueue([&mailbox] { mailbox.spin(); });
      } catch (const std::exception&) {
        mailbox.set_has_worker(false);  // The caller does that part.
      }
    }
    return true;
  }

  tbb::task_arena arena;
  std::vector<WorkerMailbox> mailboxes;
  alignas(64) std::atomic<bool> mailboxes_taken{false};
  WorkerMailbox::Clock::time_point last_missed;
};

ThreadPool::ThreadPool(int threads)
    : threads_(threads), workers_(std::make_unique<Workers>(threads)) {
  if (pthread_atfork(nullptr, nullptr, lose_workers) != 0 || std::atexit(lose_workers) != 0) {
    throw std::bad_alloc();
  }
}

ThreadPool::~ThreadPool() = default;

std::int32_t ThreadPool::thread_count() const noexcept { return workers_gone ? 1 : threads_; }

Status ThreadPool::run(std::int64_t count, std::int64_t grain, Task task, void* context,
                       Message* message) noexcept {
  return plugin::guard(message, [&] { return cover(count, grain, task, context), Status::ok; });
}

void ThreadPool::cover(std::int64_t count, std::int64_t grain, Task task, void* context) {
  if (count <= 0) return;
  grain = std::max<std::int64_t>(grain, 1);
  if (count <= grain || thread_count() == 1) return task(context, 0, count);

  for (WorkerMailbox& mailbox : workers_->mailboxes) mailbox.dismiss();
  using Range = tbb::blocked_range<std::int64_t>;
  workers_->arena.execute([&] {
    // Isolated, so that a cancelled task group of the caller's cannot skip part of the job.
    tbb::task_group_context group(tbb::task_group_context::isolated);
    tbb::parallel_for(
        Range(0, count, grain),
        [&](const Range& range) { task(context, range.begin(), range.end()); }, group);
  });
}

bool ThreadPool::try_share(std::int64_t count, std::int64_t threads, std::int64_t nanoseconds,
                           Task task, void* context) noexcept {
  Workers& workers = *workers_;
  if (workers.mailboxes_taken.exchange(true, std::memory_order_acquire)) return false;
  std::int64_t helpers = std::min(count, threads) - 1;
  if (!workers.gather(helpers, nanoseconds)) helpers = 0;
  const std::int64_t shared =
      std::max(count - count * hand_over_nanoseconds / nanoseconds, helpers + 1);
  const auto boundary = [&](std::int64_t part) {
    return count - shared * (helpers + 1 - part) / (helpers + 1);
  };
  for (std::int64_t i = 0; i < helpers; ++i) {
    workers.mailboxes[i].offer({task, context, boundary(i + 1), boundary(i + 2)});
  }
  task(context, 0, boundary(1));
  for (std::int64_t i = 0; i < helpers; ++i) workers.mailboxes[i].finish();
  workers.mailboxes_taken.store(false, std::memory_order_release);
  return true;
}

}  // namespace tenon::cpu
