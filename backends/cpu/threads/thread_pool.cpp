#include "threads/thread_pool.hpp"

#include <exception>
#include <thread>

#include "local_buffer.hpp"
#include "machine.hpp"
#include "platform/thread.hpp"
#include "tenon/plugin/errors.hpp"
#include "threads/worker_mailbox.hpp"

namespace tenon::cpu {

/// What the threads of a job share. It is on the caller's stack.
struct alignas(64) ParallelJob {
  /// The chunks that have been taken from each end of a slice. Thieves take the last ones, so the
  /// rest stay with the core that has them cached.
  class alignas(cache_line) Counter {
   public:
    /// The position of one of `chunks`, or a negative number if only `spared` are left.
    std::int64_t take(std::int64_t chunks, bool steals, std::int64_t spared) noexcept {
      const auto total = [](std::int64_t both) { return both % from_back + both / from_back; };
      if (total(taken_) + spared >= chunks) return -1;  // Reading leaves the cache line shared.
      const std::int64_t before = taken_.fetch_add(steals ? from_back : 1);
      if (total(before) >= chunks) return -1;
      return steals ? chunks - 1 - before / from_back : before % from_back;
    }

   private:
    static constexpr std::int64_t from_back = std::int64_t{1} << 32;

    std::atomic<std::int64_t> taken_{0};
  };

  /// Runs the slices of threads [first, end). In a dynamic job it runs one chunk, of slice `first`
  /// while that lasts and then of the others. False when nothing is left for this thread.
  bool run_next(int first, int end, ReadAhead* ahead) noexcept {
    if (!schedule.is_dynamic) return run(first, end, ahead), false;
    const std::int64_t chunks = schedule.chunks_per_slice;
    for (std::int64_t i = first; i < first + schedule.threads; ++i) {
      const std::int64_t slice = i < schedule.threads ? i : i - schedule.threads;
      const std::int64_t chunk =
          counters[slice].take(chunks, slice != first, i < end ? 0 : schedule.spared_chunks);
      if (chunk >= 0) return run(slice * chunks + chunk, slice * chunks + chunk + 1, ahead), true;
    }
    return false;
  }

  void run(std::int64_t first_chunk, std::int64_t end_chunk, ReadAhead* ahead) noexcept {
    try {
      const Range range = schedule.chunks(first_chunk, end_chunk);
      if (range.size() != 0) call(body, range, ahead);
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  }

  Schedule schedule;
  const void* body;
  void (*call)(const void*, Range, ReadAhead*);
  bool may_wake;
  std::atomic<bool> has_failed{false};
  Counter* counters = nullptr;
  HandoffMeter::Clock::time_point started{};
  std::exception_ptr failure{};
};

/// The two halves are a pair of cache lines apart, since some processors fetch lines in pairs.
struct ThreadPool::Worker {
  alignas(128) WorkerMailbox mailbox;
  alignas(128) std::atomic<bool> is_reserved{false};  ///< The right to use the other members.
  std::thread thread;
};

ThreadPool::ThreadPool(const Tuning& tuning)
    : tuning_(tuning), workers_(std::make_unique<Worker[]>(tuning.threads)) {
  watch_for_fork();
}

ThreadPool::~ThreadPool() {
  // A child has the workers' locks and handles, but not the threads.
  if (has_forked()) static_cast<void>(workers_.release());
  for (int i = 1; i < thread_count(); ++i) {
    workers_[i].mailbox.close();
    if (workers_[i].thread.joinable()) workers_[i].thread.join();
  }
}

std::int32_t ThreadPool::thread_count() const noexcept {
  return has_forked() ? 1 : tuning_.threads;
}

Status ThreadPool::run(std::int64_t count, std::int64_t grain, Task task, void* context,
                       Message* message) noexcept {
  if (count <= 0) return Status::ok;
  const std::int64_t chunks = (count - 1) / std::max<std::int64_t>(grain, 1) + 1;
  const auto body = [=](Range range) { task(context, range.begin, range.end); };
  const auto call = [](const void* erased, Range range, ReadAhead* /*ahead*/) {
    (*static_cast<decltype(&body)>(erased))(range);
  };
  return plugin::guard(message, [&] {
    // Its cost is not known, so it is taken for a long job.
    execute(Schedule::dynamic(count, std::min<std::int64_t>(chunks, tuning_.threads), chunks),
            Tuning::wake, nullptr, &body, call);
    return Status::ok;
  });
}

void ThreadPool::execute(const Schedule& schedule, std::int64_t work, ReadAhead* ahead,
                         const void* body, void (*call)(const void*, Range, ReadAhead*)) {
  if (schedule.threads == 1 || has_forked()) return call(body, {0, schedule.count}, ahead);
  // Waking pays for a long job, or for a short one that seems to be part of a series.
  ParallelJob job{schedule, body, call, work >= Tuning::wake || follows_another_job()};
  const std::int64_t counters = schedule.is_dynamic ? schedule.threads : 0;
  const LocalBuffer memory(counters * cache_line);
  job.counters = reinterpret_cast<ParallelJob::Counter*>(memory.data());
  std::uninitialized_default_construct_n(job.counters, counters);
  job.started = handoff_.start();
  run_team(job, 0, static_cast<int>(schedule.threads), job.may_wake, ahead);
  // The gap in a series starts here, since a job may take much longer than its estimate.
  if (!job.may_wake) last_job_.store(Clock::now(), std::memory_order_relaxed);
  if (job.failure) std::rethrow_exception(job.failure);
}

/// Every job has the first worker, so while that is awake there is no need to read the clock.
bool ThreadPool::follows_another_job() noexcept {
  if (!workers_[1].mailbox.is_asleep()) return true;
  const Clock::time_point now = Clock::now();
  return now - last_job_.exchange(now, std::memory_order_relaxed) < Tuning::spin_timeout;
}

/// Does the work of threads [first, end) as thread `first`. It hands the upper half of them to a
/// worker, which does the same, so n threads start and end in log n steps. A dynamic job keeps
/// trying between its chunks, and so takes over the workers that other jobs set free.
void ThreadPool::run_team(ParallelJob& job, int first, int end, bool may_wake,
                          ReadAhead* ahead) noexcept {
  int helper = first;
  while ((helper = recruit(first, end, may_wake)) == first) {
    if (!job.run_next(first, end, ahead)) return;
  }
  Worker& worker = workers_[helper];
  worker.mailbox.offer(job, job.body, helper, end, job.schedule.is_dynamic);
  run_team(job, first, helper, may_wake, ahead);
  if (first == 0 && end == job.schedule.threads) {
    // The workers have read these lines of the stack, so the next call would stall on writing them.
    prefetch_to_write(&job, WorkerMailbox::job_bytes);
    prefetch_to_write(job.body, WorkerMailbox::body_bytes);
  }
  // Waking the rest of a late worker's team, one by one, would take longer than their work.
  if (worker.mailbox.take_back_or_wait(ahead)) run_team(job, helper, end, false, ahead);
  worker.is_reserved.store(false, std::memory_order_release);
}

/// Reserves a worker after `first`, from the middle on if it can. Gives `first` if there is none.
int ThreadPool::recruit(int first, int end, bool may_wake) noexcept {
  int candidate = (first + end + 1) / 2;
  for (int tries = end - first - 1; tries > 0; --tries, ++candidate) {
    if (candidate == end) candidate = first + 1;
    if (try_reserve(workers_[candidate], may_wake)) return candidate;
  }
  return first;
}

bool ThreadPool::try_reserve(Worker& worker, bool may_wake) noexcept {
  if (worker.is_reserved.load(std::memory_order_relaxed) ||
      (!may_wake && worker.mailbox.is_asleep()) || worker.is_reserved.exchange(true)) {
    return false;
  }
  if (worker.thread.joinable() || try_start(worker)) return true;
  worker.is_reserved = false;
  return false;
}

bool ThreadPool::try_start(Worker& worker) noexcept {
  if (Clock::now() < next_start_.load()) return false;
  try {
    worker.thread = std::thread([this, &worker] {
      platform::name_this_thread("tenon-worker");
      worker.mailbox.serve([this](ParallelJob& job, int first, int end, ReadAhead* ahead) {
        if (first == (job.schedule.threads + 1) / 2) handoff_.arrive(job.started);
        run_team(job, first, end, job.may_wake, ahead);
      });
    });
    platform::place_new_thread(worker.thread);
    return true;
  } catch (const std::exception&) {
    // There is no memory or no thread to be had, and a failed start costs more than a short job.
    next_start_ = Clock::now() + std::chrono::milliseconds(10);
    return false;
  }
}

}  // namespace tenon::cpu
