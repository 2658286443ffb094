// What this process may use of the machine.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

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
  int cpus = 1;  ///< Within the affinity mask and the cgroup's quota.
  std::uint64_t memory_bytes = 0;
  std::uint32_t cache_line = 64;
  std::int64_t last_cache_bytes = 0;
};

Machine inspect_machine();

}  // namespace tenon::cpu
