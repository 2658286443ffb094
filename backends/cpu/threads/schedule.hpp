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

/// Each thread has one slice of the items, the same from job to job, so that its data stays in that
/// core's caches. A long job is dynamic: slices are cut into chunks, which idle threads steal.
struct Schedule {
  /// For `items` of equal cost. The caller takes `lead` more of the work than a worker.
  static constexpr Schedule of(const Tuning& tuning, std::int64_t items, Cost cost,
                               std::int64_t lead = Tuning::handoff) {
    const std::int64_t threads = std::min(items, threads_for(tuning, cost));
    if (threads <= 1) return {items};
    const std::int64_t max_slice =
        tuning.has_slow_cores ? Tuning::max_static_slice_with_slow_cores : Tuning::max_static_slice;
    if (cost.work > threads * max_slice) {
      Schedule schedule = dynamic(items, threads, std::min(items, cost.work / Tuning::min_chunk));
      const std::int64_t spared = tuning.has_slow_cores ? 0 : Tuning::spared_work;
      schedule.spared_chunks = spared * threads * schedule.chunks_per_slice / cost.work;
      return schedule;
    }
    // In integers, since the caller's floating-point flags must stay as they are.
    const std::int64_t head_start = std::min(items, std::int64_t{1} << 40) * lead / cost.work;
    return {
        .count = items, .threads = threads, .head_start = std::min(head_start, items - threads)};
  }

  /// With about `chunks` in all.
  static constexpr Schedule dynamic(std::int64_t items, std::int64_t threads, std::int64_t chunks) {
    return {items, threads, true,
            std::min((chunks - 1) / threads + 1, Tuning::max_chunks_per_slice)};
  }

  /// The items of chunks [first, end), which are numbered slice after slice. There may be none.
  constexpr Range chunks(std::int64_t first, std::int64_t end) const {
    const std::int64_t all = threads * chunks_per_slice;
    const std::int64_t size = (count - head_start) / all;
    const std::int64_t longer = (count - head_start) % all;
    const auto start = [&](std::int64_t chunk) {
      return chunk == 0 ? 0 : count - size * (all - chunk) - longer * (all - chunk) / all;
    };
    return {start(first), start(end)};
  }

  std::int64_t count;
  std::int64_t threads = 1;
  bool is_dynamic = false;
  std::int64_t chunks_per_slice = 1;
  std::int64_t spared_chunks = 0;  ///< Of each slice: so few are not stolen.
  std::int64_t head_start = 0;     ///< The items that the caller does while its offers travel.
};

/// For a job that chooses its own items: how many let the threads finish together.
constexpr std::int64_t tasks_for(const Tuning& tuning, Cost cost) {
  const Schedule schedule = Schedule::of(tuning, tuning.threads, cost);
  return schedule.threads * (schedule.is_dynamic && tuning.has_slow_cores ? 4 : 1);
}

}  // namespace tenon::cpu
