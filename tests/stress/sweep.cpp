#include "stress/sweep.hpp"

#include <cstdlib>
#include <cstring>
#include <exception>
#include <filesystem>
#include <thread>

#include "support/catch.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

/// Queued work may have failed on each of a job's streams, with nobody left to hear of it.
void drain_failures(Device device) {
  for (int streams = 0; streams < 4; ++streams) {
    try {
      return device.synchronize();
    } catch (const std::exception&) {
      continue;
    }
  }
  FAIL(device.name() + " keeps failing");
}

}  // namespace

std::vector<StressJob> swept_jobs() {
  const char* const wanted = std::getenv("STRESS_JOBS");
  if (wanted == nullptr) return {stress_jobs().begin(), stress_jobs().end()};
  std::vector<StressJob> jobs = all_stress_jobs();
  std::erase_if(jobs, [&](const StressJob& job) { return !std::strstr(job.name, wanted); });
  return jobs;
}

bool run_with_fault(const StressJob& job, const Setting& setting, const Fault& fault,
                    int successes) {
  bool is_right = false;
  bool has_struck = false;
  std::exception_ptr error;
  std::thread([&] {
    fault.arm(successes);
    try {
      is_right = job.run(setting);
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    has_struck = fault.disarm();
  }).join();
  if (error && !has_struck) std::rethrow_exception(error);
  if (!error && !is_right) FAIL("it gave a wrong result, and no error");
  return has_struck;
}

std::vector<std::uint64_t> held_when_idle(const Setting& setting) {
  const Device devices[] = {setting.device, setting.peer, Device()};
  for (const Device device : devices) device.synchronize();
  release_cached();
  std::vector<std::uint64_t> held;
  for (const Device device : devices) held.push_back(device.memory_usage().reserved_bytes);
  held.push_back(std::distance(fs::directory_iterator("/proc/self/fd"), {}));
  return held;
}

int sweep(const StressJob& job, const Setting& setting, const Fault& fault) {
  INFO(job.name);
  REQUIRE(job.run(setting));
  const std::vector<std::uint64_t> held = held_when_idle(setting);
  for (int successes = 0;; ++successes) {
    INFO("after " << successes << " steps");
    if (!run_with_fault(job, setting, fault, successes)) return successes;
    drain_failures(setting.device);
    drain_failures(setting.peer);
    REQUIRE(job.run(setting));
    REQUIRE(held_when_idle(setting) == held);
  }
}

int sweep_for_leaks(const StressJob& job, const Setting& setting, const Fault& fault,
                    const std::function<std::int64_t()>& count_live) {
  // What is kept for reuse grows for a while: this thread's free list takes up to 32 objects that
  // workers allocated. A leak would come in every sweep.
  constexpr int max_sweeps = 40;
  for (int sweeps = 1;; ++sweeps) {
    const std::int64_t before = count_live();
    const int failures = sweep(job, setting, fault);
    const std::int64_t growth = count_live() - before;
    if (growth <= 0) return failures;
    if (sweeps == max_sweeps) FAIL(job.name << " leaks " << growth << " in a sweep");
  }
}

int sweep_jobs_for_leaks(const Setting& setting, const Fault& fault,
                         const std::function<std::int64_t()>& count_live) {
  int failures = 0;
  for (const StressJob& job : swept_jobs()) {
    failures += sweep_for_leaks(job, setting, fault, count_live);
  }
  return failures;
}

}  // namespace tenon::test
