// Pools of more threads than this machine may have cores.
#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/catch.hpp"
#include "support/random.hpp"
#include "threads/thread_pool.hpp"

namespace tenon::cpu {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t long_job = 1'000'000'000;

/// False if it takes so long that it never will hold.
template <class Condition>
bool eventually(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!holds() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(100us);
  return holds();
}

/// Whether a job of drawn size and cost, with `nested` levels of jobs in it, visits each item once.
bool covers_once(ThreadPool& pool, test::Random& random, int nested) {
  std::vector<int> visits(random.between(1, 300));
  const auto cost = random.pick<std::int64_t>({1000, 3000, 48'000, 900'000, 6'000'000, long_job});
  const std::uint64_t seed = random.bits();
  pool.parallel_for(std::ssize(visits), cost, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t item = begin; item < end; ++item) {
      if (nested != 0 && item % 100 == 7) {
        if (test::Random inner(seed + item); !covers_once(pool, inner, nested - 1)) continue;
      }
      ++visits[item];
    }
  });
  return std::count(visits.begin(), visits.end(), 1) == std::ssize(visits);
}

}  // namespace

TEST_CASE("each part runs once, with the read-ahead of its thread, whoever else has the workers") {
  ThreadPool pool({.threads = 5});
  const auto run_parts = [&] {
    const std::thread::id caller = std::this_thread::get_id();
    ReadAhead own;
    std::atomic<bool> is_right{true};
    for (int round = 0; round < 100; ++round) {
      // It is freed while the workers still prefetch it.
      std::vector<Byte> visits(1 << 16);
      const std::int64_t parts = 1 + round % 5;
      pool.for_each_part(parts, long_job, own, [&](std::int64_t part, ReadAhead& ahead) {
        if ((&ahead == &own) != (std::this_thread::get_id() == caller)) is_right = false;
        ++visits[part];
        ahead.reset(std::ssize(visits), visits);
        ahead.add(visits);
      });
      if (std::count(visits.begin(), visits.end(), 1) != parts) is_right = false;
    }
    return is_right.load();
  };
  auto other = std::async(std::launch::async, run_parts);
  CHECK(run_parts());
  CHECK(other.get());
}

TEST_CASE("a long job has all the threads at once, whether they were unstarted or asleep") {
  for (const int threads : {2, 7, 128}) {
    ThreadPool pool({threads});
    for (int round = 0; round < 2; ++round) {
      std::atomic<int> arrived{0};
      std::atomic<int> met{0};
      pool.parallel_for(threads, long_job, [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
        ++arrived;
        met += eventually([&] { return arrived == threads; });
      });
      REQUIRE(met == threads);
      std::this_thread::sleep_for(20ms);
    }
  }
}

TEST_CASE("the others do the work of a thread that stalls in a long job") {
  ThreadPool pool({8});
  std::atomic<std::int64_t> done{0};
  std::int64_t stalled = 0;
  pool.parallel_for(6400, long_job, [&](std::int64_t begin, std::int64_t end) {
    if (begin == 0 && eventually([&] { return done == 6400 - end; })) stalled = end;
    done += end - begin;
  });
  CHECK(stalled == 13);  // One chunk, of the 64 in its slice.
}

TEST_CASE("a long job takes over the workers that another sets free") {
  ThreadPool pool({4});
  std::atomic<int> busy{0};
  std::atomic<bool> has_begun{false};
  auto other = std::async(std::launch::async, [&] {
    pool.parallel_for(4, long_job, [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
      ++busy;
      eventually([&] { return has_begun.load(); });
    });
  });
  REQUIRE(eventually([&] { return busy == 4; }));
  std::atomic<int> arrived{0};
  std::atomic<int> met{0};
  pool.parallel_for(5, long_job, [&](std::int64_t begin, std::int64_t /*end*/) {
    if (begin == 0) return has_begun = true, other.wait();
    ++arrived;
    met += eventually([&] { return arrived == 4; });
  });
  CHECK(met == 4);
}

TEST_CASE("jobs nest, and come from several threads") {
  for (const int threads : {2, 5, 64}) {
    ThreadPool pool({threads});
    const auto run = [&](std::uint64_t seed) {
      test::Random random(seed);
      int right = 0;
      for (int job = 0; job < 100; ++job) right += covers_once(pool, random, job % 3);
      return right;
    };
    auto second = std::async(std::launch::async, run, 2);
    auto third = std::async(std::launch::async, run, 3);
    CHECK(run(1) == 100);
    CHECK(second.get() == 100);
    CHECK(third.get() == 100);
  }
}

TEST_CASE("an exception reaches the caller after every call has ended") {
  ThreadPool pool({8});
  for (const std::int64_t cost : {std::int64_t{60'000}, long_job}) {
    std::atomic<int> running{0};
    const auto body = [&](std::int64_t begin, std::int64_t end) {
      if (begin <= 50 && 50 < end) throw std::range_error("item 50");
      ++running;
      std::this_thread::sleep_for(1ms);
      --running;
    };
    CHECK_THROWS_AS(pool.parallel_for(64, cost, body), std::range_error);
    CHECK(running == 0);
  }
}

}  // namespace tenon::cpu
