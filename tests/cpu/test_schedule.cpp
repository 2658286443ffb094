// The scheduler's decisions, for machines that need not be at hand.
#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <vector>

#include "support/catch.hpp"
#include "support/random.hpp"
#include "threads/schedule.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t microseconds = 1000;
constexpr std::int64_t milliseconds = 1'000'000;

/// When the last thread ends, in items of a core of speed 1. A thread takes a chunk of its
/// own slice, or in a dynamic job that of a later slice.
double simulate(const Schedule& schedule, const std::vector<double>& speeds) {
  using Thread = std::pair<double, std::int64_t>;
  std::priority_queue<Thread, std::vector<Thread>, std::greater<>> idle;
  for (std::int64_t i = 0; i < schedule.threads; ++i) idle.emplace(0, i);
  std::vector<std::int64_t> taken(schedule.threads);
  double end = 0;
  for (; !idle.empty(); idle.pop()) {
    const auto [time, thread] = idle.top();
    end = time;
    for (std::int64_t i = 0; i < (schedule.is_dynamic ? schedule.threads : 1); ++i) {
      const std::int64_t slice = (thread + i) % schedule.threads;
      if (taken[slice] + (i == 0 ? 0 : schedule.spared_chunks) >= schedule.chunks_per_slice)
        continue;
      const std::int64_t chunk = slice * schedule.chunks_per_slice + taken[slice]++;
      const auto items = static_cast<double>(schedule.chunks(chunk, chunk + 1).size());
      idle.emplace(time + items / speeds[thread], thread);
      break;
    }
  }
  return end;
}

}  // namespace

TEST_CASE("a schedule covers each item once, and gives each thread some") {
  test::Random random(71);
  const auto draw = [&](int bits) { return random.between(1, 1LL << random.between(0, bits)); };
  for (int trial = 0; trial < 1000; ++trial) {
    const Tuning tuning{random.pick({1, 2, 3, 8, 24, 64, 128}), random.one_in(2)};
    const std::int64_t items = draw(trial % 4 == 0 ? 56 : 20);
    const std::int64_t work = std::max(draw(34), items >> 10);
    CAPTURE(tuning.threads, tuning.has_slow_cores, items, work);
    const Schedule schedule = Schedule::of(tuning, items, work);
    REQUIRE(schedule.threads <= std::min<std::int64_t>(tuning.threads, items));
    std::int64_t next = 0;
    bool follow_each_other = true;
    for (std::int64_t slice = 0; slice < schedule.threads; ++slice) {
      const std::int64_t start = next;
      for (std::int64_t i = 0; i < schedule.chunks_per_slice; ++i) {
        const std::int64_t chunk = slice * schedule.chunks_per_slice + i;
        const Range range = schedule.chunks(chunk, chunk + 1);
        follow_each_other &= range.begin == next && range.size() >= 0;
        next = range.end;
      }
      follow_each_other &= next > start;
    }
    REQUIRE(follow_each_other);
    REQUIRE(next == items);
  }
}

TEST_CASE("threads grow with the work, up to the cores") {
  for (const int cores : {8, 16, 64, 128}) {
    CAPTURE(cores);
    const Tuning tuning{cores};
    CHECK(threads_for(tuning, 1400) == 1);
    CHECK(threads_for(tuning, 1500) == 2);
    CHECK(threads_for(tuning, 6 * microseconds) == 8);
    CHECK(threads_for(tuning, {3 * microseconds, Tuning::op_setup}) == 1);
    CHECK(threads_for(tuning, {6 * microseconds, Tuning::op_setup}) == 8);
    CHECK(threads_for(tuning, 48 * microseconds) == std::min(cores, 64));
    CHECK(threads_for(tuning, milliseconds) == cores);
    CHECK(Schedule::of(tuning, 3, milliseconds).threads == 3);
  }
}

TEST_CASE("only short jobs are static, and shorter ones where some cores are slow") {
  for (const int cores : {8, 16, 64, 128}) {
    CAPTURE(cores);
    const auto is_dynamic = [&](bool has_slow_cores, std::int64_t each) {
      return Schedule::of({cores, has_slow_cores}, 1 << 20, cores * each).is_dynamic;
    };
    CHECK_FALSE(is_dynamic(true, 8 * microseconds));
    CHECK_FALSE(is_dynamic(false, 30 * microseconds));
    CHECK(is_dynamic(true, 30 * microseconds));
    CHECK(is_dynamic(false, 70 * microseconds));
    CHECK(tasks_for({cores, false}, 100 * milliseconds) == cores);
    CHECK(tasks_for({cores, true}, 100 * milliseconds) == 4 * cores);
  }
}

TEST_CASE("slow cores do not hold up a long job, even if the machine does not report them") {
  constexpr std::int64_t items = 1 << 20;
  for (const int cores : {8, 12, 24, 64, 128}) {
    for (const int slow_cores : {1, cores / 3, 2 * cores / 3}) {
      for (const double slow_speed : {0.6, 0.25}) {
        CAPTURE(cores, slow_cores, slow_speed);
        std::vector<double> speeds(cores, 1);
        std::fill_n(speeds.begin(), slow_cores, slow_speed);
        const double ideal = items / std::accumulate(speeds.begin(), speeds.end(), 0.0);
        const Schedule schedule = Schedule::of({cores}, items, cores * milliseconds);
        CHECK(simulate(schedule, speeds) < 1.13 * ideal);
        CHECK(simulate({items, cores}, speeds) > 1.2 * ideal);  // As equal slices would take.
      }
    }
  }
}

TEST_CASE("chunks are neither tiny nor countless") {
  for (const int cores : {8, 64, 128}) {
    const auto chunks_per_slice = [&](std::int64_t items_each, std::int64_t each) {
      return Schedule::of({cores, true}, cores * items_each, cores * each).chunks_per_slice;
    };
    CHECK(chunks_per_slice(1000, 24 * microseconds) == 3);
    CHECK(chunks_per_slice(1000, 80 * microseconds) == 10);
    CHECK(chunks_per_slice(1000, 1000 * milliseconds) == 64);
    CHECK(chunks_per_slice(2, 1000 * milliseconds) == 2);
    CHECK(Schedule::of({cores, false}, 1 << 20, cores * 80 * microseconds).spared_chunks == 3);
    CHECK(Schedule::of({cores, true}, 1 << 20, cores * 80 * microseconds).spared_chunks == 0);
  }
}

}  // namespace tenon::cpu
