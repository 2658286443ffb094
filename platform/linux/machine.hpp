// The readers of /proc and /sys. They take a root, so that tests can describe other machines.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "platform/machine.hpp"

namespace tenon::platform {

struct CgroupLimits {
  int cpus = std::numeric_limits<int>::max();  ///< The quota, rounded up.
  std::uint64_t memory_bytes = std::numeric_limits<std::uint64_t>::max();
};

/// The tightest limits of the process's cgroup and its ancestors, version 1 or 2. Reads
/// `root`/proc/self/cgroup and `root`/sys/fs/cgroup.
CgroupLimits cgroup_limits(const std::string& root = "");

/// The caches and the kinds of core, from `root`/sys/devices/system/cpu. Fast and slow cores are
/// numbered in blocks, so it compares only the first and the last that the process may use.
Cores inspect_cores(int first, int last, const std::string& root = "");

}  // namespace tenon::platform
