// The scheduler's policy: how many threads a job gets, and how its items are cut. Pure functions.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tuning.hpp"

namespace tenon::cpu {

/// A job's time on one core, in nanoseconds.
struct Cost {
  /// `setup_time` is what another thread needs before it can start, such as to read a plan.
  constexpr Cost(std::int64_t work_time, std::int64_t setup_time = 0)
      : work(work_time), setup(setup_time) {}

  constexpr bool is_worth_sharing() const { return work / 2 >= Tuning::min_slice + setup; }

  std::int64_t work;
  std::int64_t setup;
};

constexpr std::int64_t threads_for(const Tuning& tuning, Cost cost) {
  if (!cost.is_worth_sharing()) return 1;
  return std::min<std::int64_t>(cost.work / Tuning::min_slice, tuning.threads);
}

struct Range {
  constexpr std::int64_t size() const { return end - begin; }

  std::int64_t begin;
  std::int64_t end;
};

/// A short job is static: each thread gets one slice. A long one is dynamic: the threads take
/// chunks from a shared counter, in rounds that each cover half of what is left.
struct Schedule {
  /// Even a core that is four times slower ends its chunk before the others end the job.
  static constexpr std::int64_t chunks_per_round = 4;

  /// For `items` of equal cost.
  static constexpr Schedule of(const Tuning& tuning, std::int64_t items, Cost cost) {
    const std::int64_t threads = std::min(items, threads_for(tuning, cost));
    // In integers, since the caller's floating-point flags must stay as they are.
    const auto items_in = [&](std::int64_t time) {
      return std::min(items, std::int64_t{1} << 40) * time / cost.work;
    };
    if (threads <= 1) return {items};
    const std::int64_t chunk = std::max(Tuning::min_chunk, Tuning::min_chunk_per_thread * threads);
    const std::int64_t max_slice =
        tuning.has_slow_cores ? Tuning::max_slice_with_slow_cores : Tuning::max_slice;
    if (cost.work > threads * std::max(max_slice, 2 * chunk)) {
      return {items, threads, std::max<std::int64_t>(items_in(chunk), 1)};
    }
    return {items, threads, 0, std::min(items_in(Tuning::handoff), items - threads)};
  }

  constexpr bool is_dynamic() const { return min_chunk != 0; }

  /// Of a static schedule: the slices of threads [first, end).
  constexpr Range slices(std::int64_t first, std::int64_t end) const {
    const auto start = [&](std::int64_t thread) {
      return thread == 0 ? 0 : count - (count - head_start) * (threads - thread) / threads;
    };
    return {start(first), start(end)};
  }

  /// Of a dynamic one. Chunks after the last are empty.
  constexpr Range chunk(std::int64_t number) const {
    const std::int64_t round = chunks_per_round * threads;
    std::int64_t begin = 0;
    std::int64_t size = count / (2 * round);
    for (; number >= round && size > min_chunk; number -= round, size /= 2) begin += round * size;
    size = std::max(size, min_chunk);
    begin += std::min(number * size, count - begin);
    return {begin, begin + std::min(size, count - begin)};
  }

  std::int64_t count;
  std::int64_t threads = 1;
  std::int64_t min_chunk = 0;   ///< In items.
  std::int64_t head_start = 0;  ///< The items that the caller does while its offers travel.
};

/// For a job that chooses its own items: how many let the threads finish together.
constexpr std::int64_t tasks_for(const Tuning& tuning, Cost cost) {
  const Schedule schedule = Schedule::of(tuning, tuning.threads, cost);
  return schedule.threads *
         (schedule.is_dynamic() && tuning.has_slow_cores ? Schedule::chunks_per_round : 1);
}

}  // namespace tenon::cpu
