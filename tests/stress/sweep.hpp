// Makes each step of each job fail in turn.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "stress/jobs.hpp"

namespace tenon::test {

struct Fault {
  /// So many steps succeed before one fails.
  std::function<void(int successes)> arm;
  /// Returns whether one failed.
  std::function<bool()> disarm;
};

/// `stress_jobs`, or if STRESS_JOBS is set, those of all the jobs whose names contain it.
std::vector<StressJob> swept_jobs();

/// Runs `job` under `fault`, on a new thread, whose free lists are empty. Requires that it gives
/// its result or throws. Returns whether the fault struck.
bool run_with_fault(const StressJob& job, const Setting& setting, const Fault& fault,
                    int successes);

/// Waits for the devices and empties their caches. Then gives the bytes that each still has in use,
/// and the process's open files.
std::vector<std::uint64_t> held_when_idle(const Setting& setting);

/// After each failure, the job must work again, and nothing more may be held. Returns how many
/// failures there were.
int sweep(const StressJob& job, const Setting& setting, const Fault& fault);

/// As `sweep`, and nothing that `count_live` counts may leak.
int sweep_for_leaks(const StressJob& job, const Setting& setting, const Fault& fault,
                    const std::function<std::int64_t()>& count_live);

/// The same for each of `swept_jobs`.
int sweep_jobs_for_leaks(const Setting& setting, const Fault& fault,
                         const std::function<std::int64_t()>& count_live);

}  // namespace tenon::test
