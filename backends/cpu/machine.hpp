// What this process may use of the machine.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "tuning.hpp"

namespace tenon::cpu {

struct CgroupLimits {
  int cpus = std::numeric_limits<int>::max();  ///< The quota, rounded up.
  std::uint64_t memory_bytes = std::numeric_limits<std::uint64_t>::max();
};

/// The tightest limits of the process's cgroup and its ancestors, version 1 or 2. Reads
/// `root`/proc/self/cgroup and `root`/sys/fs/cgroup.
CgroupLimits cgroup_limits(const std::string& root = "");

struct Machine {
  std::string model;
  std::uint64_t memory_bytes = 0;
  std::uint32_t cache_line = 64;
  Tuning tuning;  ///< With as many threads as the affinity mask and the cgroup's quota allow.
};

/// The caches and the kinds of core, from `root`/sys/devices/system/cpu. Fast and slow cores are
/// numbered in blocks, so it compares only the first and the last that the process may use.
Tuning inspect_cores(int first, int last, const std::string& root = "");

Machine inspect_machine();

/// Names the calling thread, and gives it the process's cores, since its creator may be pinned.
void set_up_worker_thread() noexcept;

/// From then on, `has_forked` is true in a child.
void watch_for_fork();
bool has_forked() noexcept;

}  // namespace tenon::cpu
