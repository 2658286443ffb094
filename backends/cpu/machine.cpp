#include "machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

namespace tenon::cpu {
namespace {

/// The numbers that a file starts with. "max", -1 and a missing file all read as 0: no limit.
std::array<std::uint64_t, 2> read_numbers(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  char* rest = nullptr;
  const long long first = std::strtoll(line.c_str(), &rest, 10);
  if (first <= 0) return {};
  return {static_cast<std::uint64_t>(first), std::strtoull(rest, nullptr, 10)};
}

void limit_cpus(CgroupLimits& limits, std::uint64_t quota, std::uint64_t period) {
  if (quota == 0 || period == 0) return;
  limits.cpus = static_cast<int>(std::min<std::uint64_t>(limits.cpus, (quota - 1) / period + 1));
}

void limit_memory(CgroupLimits& limits, const std::string& path) {
  const std::uint64_t bytes = read_numbers(path)[0];
  if (bytes != 0) limits.memory_bytes = std::min(limits.memory_bytes, bytes);
}

/// `controllers` is empty in version 2.
void read_group(CgroupLimits& limits, const std::string& controllers, const std::string& folder) {
  const auto has = [&](const std::string& name) {
    return (',' + controllers + ',').find(',' + name + ',') != std::string::npos;
  };
  if (controllers.empty()) {
    const auto [quota, period] = read_numbers(folder + "/cpu.max");
    limit_cpus(limits, quota, period);
    limit_memory(limits, folder + "/memory.max");
  }
  if (has("cpu")) {
    limit_cpus(limits, read_numbers(folder + "/cpu.cfs_quota_us")[0],
               read_numbers(folder + "/cpu.cfs_period_us")[0]);
  }
  if (has("memory")) limit_memory(limits, folder + "/memory.limit_in_bytes");
}

int cpus_in_affinity_mask() {
  std::array<cpu_set_t, 8> sets{};  // One set holds only 1024.
  if (sched_getaffinity(0, sizeof sets, sets.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof sets, sets.data());
}

std::string model_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "Host processor";
}

}  // namespace

CgroupLimits cgroup_limits(const std::string& root) {
  CgroupLimits limits;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const std::string mount = std::string(root).append("/sys/fs/cgroup/").append(controllers);
    // A container may see its own group at the mount's root, under a path that names the host's.
    for (; path.size() > 1 && path.starts_with('/'); path.resize(path.rfind('/'))) {
      read_group(limits, controllers, mount + path);
    }
    read_group(limits, controllers, mount);
  }
  return limits;
}

Machine inspect_machine() {
  const CgroupLimits limits = cgroup_limits();
  Machine machine;
  machine.model = model_name();
  machine.cpus = std::clamp(cpus_in_affinity_mask(), 1, limits.cpus);
  machine.memory_bytes =
      std::min<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), limits.memory_bytes);
  const std::string caches = "/sys/devices/system/cpu/cpu0/cache/index";
  const std::uint64_t line = read_numbers(caches + "0/coherency_line_size")[0];
  if (line != 0) machine.cache_line = static_cast<std::uint32_t>(line);
  // Not sysconf: on AMD it adds up the caches of all core groups, of which a core reaches one.
  const std::uint64_t kibibytes = read_numbers(caches + "3/size")[0];
  machine.last_cache_bytes = kibibytes != 0 ? static_cast<std::int64_t>(kibibytes) << 10 : 8 << 20;
  return machine;
}

}  // namespace tenon::cpu
