#include "worker_mailbox.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <thread>

namespace tenon::cpu {
namespace {

constexpr int spins_between_checks = 256;

}  // namespace

bool WorkerMailbox::claim() noexcept {
  // The job's description is in the caller's cache. Its lines can all travel while the claim does.
  constexpr int described_bytes = 256;
  const char* const context = context_.load(std::memory_order_relaxed);
  for (int at = 0; context != nullptr && at < described_bytes; at += 64)
    __builtin_prefetch(context + at);
  State offered = State::offered;
  return state_.compare_exchange_strong(offered, State::running, std::memory_order_acquire);
}

void WorkerMailbox::spin() noexcept {
  Clock::time_point deadline = Clock::time_point::max();
  for (int spins = 1;; ++spins) {
    const State state = state_.load(std::memory_order_relaxed);
    if (state == State::dismissed) break;
    if (state == State::offered && claim()) {
      part_.run();
      state_.store(State::idle, std::memory_order_release);
      deadline = Clock::time_point::max();
      spins = 0;
    } else if (spins % spins_between_checks != 0) {
      hwy::Pause();
    } else if (const Clock::time_point now = Clock::now(); now < deadline) {
      deadline = std::min(deadline, now + spin_timeout);
      std::this_thread::yield();  // The scheduler may have put this thread on the caller's core.
    } else {
      break;
    }
  }
  set_has_worker(false);
}

void WorkerMailbox::dismiss() noexcept {
  State idle = State::idle;
  if (has_worker()) state_.compare_exchange_strong(idle, State::dismissed);
}

void WorkerMailbox::offer(const Part& part) noexcept {
  part_ = part;
  context_.store(static_cast<const char*>(part.context), std::memory_order_relaxed);
  state_.store(State::offered, std::memory_order_release);
}

void WorkerMailbox::finish() noexcept {
  State state = state_.load(std::memory_order_acquire);
  if (state == State::offered && state_.compare_exchange_strong(state, State::idle)) {
    return part_.run();
  }
  for (int spins = 1; state == State::running; ++spins) {
    // On a busy machine, the worker may be waiting for this very core.
    spins % (16 * spins_between_checks) != 0 ? hwy::Pause() : std::this_thread::yield();
    state = state_.load(std::memory_order_acquire);
  }
}

}  // namespace tenon::cpu
