#include "standby.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <thread>

namespace tenon::cpu {
namespace {

constexpr int spins_between_checks = 256;

}  // namespace

void Standby::attend() noexcept {
  Clock::time_point deadline = Clock::time_point::max();
  for (int spins = 1;; ++spins) {
    State state = state_.load(std::memory_order_relaxed);
    if (state == State::dismissed) break;
    if (state == State::offered &&
        state_.compare_exchange_strong(state, State::running, std::memory_order_acquire)) {
      part_.run();
      state_.store(State::idle, std::memory_order_release);
      deadline = Clock::time_point::max();
      spins = 0;
    } else if (spins % spins_between_checks != 0) {
      hwy::Pause();
    } else if (const Clock::time_point now = Clock::now(); now < deadline) {
      deadline = std::min(deadline, now + patience);
    } else {
      break;
    }
  }
  set_attended(false);
}

void Standby::dismiss() noexcept {
  State idle = State::idle;
  if (is_attended()) state_.compare_exchange_strong(idle, State::dismissed);
}

void Standby::offer(const Part& part) noexcept {
  part_ = part;
  state_.store(State::offered, std::memory_order_release);
}

void Standby::finish() noexcept {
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
