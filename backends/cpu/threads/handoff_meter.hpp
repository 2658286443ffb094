// Measures how long a spinning worker takes to start on a job. That differs fivefold between cores
// that share a cache and cores that do not, and a host may move a virtual machine's cores.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "tuning.hpp"

namespace tenon::cpu {

/// Updates from several threads may be lost, which does no harm.
class HandoffMeter {
 public:
  using Clock = std::chrono::steady_clock;

  /// The way there and back, in nanoseconds.
  std::int64_t round_trip() const noexcept { return round_trip_.load(std::memory_order_relaxed); }

  /// For the caller: the time, for the few jobs that are measured, and else zero.
  Clock::time_point start() noexcept {
    const unsigned jobs = jobs_.load(std::memory_order_relaxed) + 1;
    jobs_.store(jobs, std::memory_order_relaxed);
    return jobs % jobs_per_sample == 0 ? Clock::now() : Clock::time_point{};
  }

  /// For the worker. The estimate stays while samples are within a factor of 4/3, and else moves by
  /// that factor, since each change moves the ends of the slices to other cores' caches.
  void arrive(Clock::time_point started) noexcept {
    if (started == Clock::time_point{}) return;
    const std::int64_t sample = 2 * ((Clock::now() - started) / std::chrono::nanoseconds(1));
    const std::int64_t old = round_trip();
    const std::int64_t nearest = std::clamp(sample, old * 3 / 4, old * 4 / 3);
    if (nearest == sample) return;
    round_trip_.store(std::clamp(nearest, Tuning::handoff / 8, 2 * Tuning::handoff),
                      std::memory_order_relaxed);
  }

 private:
  static constexpr unsigned jobs_per_sample = 32;  ///< Reading the clock takes time too.

  alignas(64) std::atomic<std::int64_t> round_trip_{Tuning::handoff};
  alignas(64) std::atomic<unsigned> jobs_{0};
};

}  // namespace tenon::cpu
