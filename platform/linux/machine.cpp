#include "platform/linux/machine.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "platform/thread.hpp"

namespace tenon::platform {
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

using CpuMask = std::array<cpu_set_t, 8>;  // One set holds only 1024.

/// Never empty.
std::vector<int> cpus_in_affinity_mask() {
  CpuMask mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return {0};
  std::vector<int> cpus;
  for (int cpu = 0, count = CPU_COUNT_S(sizeof mask, mask.data()); std::ssize(cpus) < count;
       ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

std::uint64_t read_cpu(int cpu, const char* file, const std::string& root) {
  return read_numbers(root + "/sys/devices/system/cpu/cpu" + std::to_string(cpu) + file)[0];
}

std::string model_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return {};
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

Cores inspect_cores(int first, int last, const std::string& root) {
  Cores cores;
  // Not sysconf: on AMD it adds up the caches of all core groups, of which a core reaches one.
  cores.l2_bytes = static_cast<std::int64_t>(read_cpu(first, "/cache/index2/size", root)) << 10;
  cores.l3_bytes = static_cast<std::int64_t>(read_cpu(first, "/cache/index3/size", root)) << 10;
  cores.cache_line =
      static_cast<std::uint32_t>(read_cpu(first, "/cache/index0/coherency_line_size", root));
  // Arm reports a core's speed. Intel's efficiency cores have a smaller first-level cache.
  for (const char* const file : {"/cpu_capacity", "/cache/index0/size"}) {
    cores.has_slow_cores |= read_cpu(first, file, root) != read_cpu(last, file, root);
  }
  return cores;
}

Machine inspect_machine() {
  const CgroupLimits limits = cgroup_limits();
  const std::vector<int> cpus = cpus_in_affinity_mask();
  Machine machine;
  machine.model = model_name();
  machine.cores = inspect_cores(cpus.front(), cpus.back());
  machine.threads = std::min(static_cast<int>(cpus.size()), limits.cpus);
  machine.memory_bytes =
      std::min<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), limits.memory_bytes);
  return machine;
}

bool has_arm_dot_product() noexcept {
#ifdef HWCAP_ASIMDDP
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

void name_this_thread(const char* name) noexcept { pthread_setname_np(pthread_self(), name); }

void place_new_thread(std::thread& thread) noexcept {
  CpuMask all{};
  if (sched_getaffinity(getpid(), sizeof all, all.data()) != 0) return;
  CpuMask others = all;
  CPU_CLR_S(sched_getcpu(), sizeof others, others.data());
  for (const CpuMask* mask : {&others, &all})
    pthread_setaffinity_np(thread.native_handle(), sizeof *mask, mask->data());
}

}  // namespace tenon::platform
