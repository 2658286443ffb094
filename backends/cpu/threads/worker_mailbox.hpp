// Hands work to one worker, at the cost of one cache line each way while that worker spins.
#pragma once

#include <hwy/cache_control.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "threads/read_ahead.hpp"
#include "tuning.hpp"

namespace tenon::cpu {

struct ParallelJob;

/// One sender at a time follows each `offer` with `take_back_or_wait`.
class WorkerMailbox {
 public:
  /// So much of a job and of its body is prefetched for a worker.
  static constexpr int job_bytes = 128;
  static constexpr int body_bytes = 256;

  /// Also true before the worker has started.
  bool is_asleep() const noexcept { return sleepers_.load(std::memory_order_relaxed) != 0; }

  /// The worker is to be thread `first` of the job, and to recruit those up to `end`. Without
  /// `must_arrive`, this does not wait for the cache line, and a worker that is just falling asleep
  /// may miss the offer.
  void offer(ParallelJob& job, const void* body, int first, int end, bool must_arrive) noexcept {
    job_.store(&job, std::memory_order_relaxed);
    body_.store(body, std::memory_order_relaxed);
    first_ = first;
    end_ = end;
    if (must_arrive) return set(State::offered);
    state_.store(State::offered, std::memory_order_release);
    wake();
  }

  /// True if the worker had not started on the offer, so a late worker stalls nothing.
  bool take_back_or_wait(ReadAhead* ahead) noexcept {
    if (state_ == State::offered && claim(State::idle)) return true;
    wait_until([](State state) { return state == State::idle; }, false, ahead);
    return false;
  }

  void close() noexcept { set(State::closed); }

  /// The worker's loop, until the mailbox is closed.
  template <class Run>
  void serve(Run run) noexcept {
    ReadAhead ahead;
    --sleepers_;
    while (state_ != State::closed) {
      // It yields, since the system may have put this thread on the sender's core.
      wait_until([](State state) { return state != State::idle; }, true, &ahead);
      // The job is in the sender's cache. Its lines can all travel while the claim does.
      prefetch(job_.load(std::memory_order_relaxed), job_bytes);
      prefetch(body_.load(std::memory_order_relaxed), body_bytes);
      ahead.fetch_input();
      if (!claim(State::running)) continue;
      run(*job_, first_, end_, &ahead);
      set(State::idle);
    }
  }

 private:
  enum class State { idle, offered, running, closed };

  [[gnu::always_inline]] static void prefetch(const void* start, int bytes) noexcept {
    for (int at = 0; start != nullptr && at < bytes; at += 64)
      __builtin_prefetch(static_cast<const char*>(start) + at);
  }

  bool claim(State next) noexcept {
    State offered = State::offered;
    return state_.compare_exchange_strong(offered, next);
  }

  void set(State state) noexcept {
    state_ = state;
    wake();
  }

  void wake() noexcept {
    if (sleepers_ == 0) return;
    mutex_.lock();  // By then, a thread that saw the old state is waiting.
    mutex_.unlock();
    changed_.notify_all();
  }

  /// A thread that is woken spins again, even if the offer has been taken back: more will follow.
  template <class Ready>
  void wait_until(Ready ready, bool yields, ReadAhead* ahead) noexcept {
    while (!spin_until(ready, yields, ahead)) {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      if (!ready(state_)) changed_.wait(lock);
      --sleepers_;
    }
  }

  template <class Ready>
  bool spin_until(Ready ready, bool yields, ReadAhead* ahead) const noexcept {
    using Clock = std::chrono::steady_clock;
    constexpr int spins_between_checks = 256;
    Clock::time_point deadline = Clock::time_point::max();
    for (int spins = 1; !ready(state_); ++spins) {
      if (ahead != nullptr) ahead->advance();
      hwy::Pause();
      if (spins % spins_between_checks != 0) continue;
      const Clock::time_point now = Clock::now();
      if (now >= deadline) return false;
      deadline = std::min(deadline, now + Tuning::spin_timeout);
      if (yields) std::this_thread::yield();
    }
    return true;
  }

  std::atomic<State> state_{State::idle};
  std::atomic<int> sleepers_{1};
  std::atomic<ParallelJob*> job_{nullptr};
  std::atomic<const void*> body_{nullptr};
  int first_ = 0;
  int end_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace tenon::cpu
