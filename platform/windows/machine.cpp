#include "platform/machine.hpp"

#include <algorithm>
#include <bit>
#include <boost/nowide/convert.hpp>
#include <set>
#include <vector>

#include "platform/windows/win32.hpp"

namespace tenon::platform {
namespace {

std::string model_name() {
  wchar_t name[128] = {};
  DWORD bytes = sizeof name;
  RegGetValueW(HKEY_LOCAL_MACHINE, LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)",
               L"ProcessorNameString", RRF_RT_REG_SZ | RRF_ZEROONFAILURE, nullptr, name, &bytes);
  const std::string padded = boost::nowide::narrow(name);
  return padded.substr(0, padded.find_last_not_of(' ') + 1);
}

Cores inspect_cores() {
  using Entry = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(RelationAll, nullptr, &bytes);
  std::vector<std::byte> entries(bytes);
  Cores cores;
  if (!GetLogicalProcessorInformationEx(RelationAll, reinterpret_cast<Entry*>(entries.data()),
                                        &bytes)) {
    return cores;
  }
  std::set<BYTE> kinds;
  for (DWORD at = 0; at < bytes;) {
    const auto& entry = *reinterpret_cast<const Entry*>(entries.data() + at);
    at += entry.Size;
    // `EfficiencyClass` follows `Flags`, and not every SDK names it.
    if (entry.Relationship == RelationProcessorCore) {
      kinds.insert(reinterpret_cast<const BYTE*>(&entry.Processor)[1]);
    }
    if (entry.Relationship != RelationCache) continue;
    // The first of each level is the first core's.
    const CACHE_RELATIONSHIP& cache = entry.Cache;
    if (cores.cache_line == 0) cores.cache_line = cache.LineSize;
    if (cache.Level == 2 && cores.l2_bytes == 0) cores.l2_bytes = cache.CacheSize;
    if (cache.Level == 3 && cores.l3_bytes == 0) cores.l3_bytes = cache.CacheSize;
  }
  cores.has_slow_cores = kinds.size() > 1;
  return cores;
}

/// Those of the process's group of up to 64, which is where new threads run.
int count_threads() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  // The mask is empty if the process already has threads in several groups.
  return allowed != 0 ? std::popcount(allowed)
                      : static_cast<int>(std::max<DWORD>(GetActiveProcessorCount(0), 1));
}

}  // namespace

Machine inspect_machine() {
  MEMORYSTATUSEX memory{};
  memory.dwLength = sizeof memory;
  GlobalMemoryStatusEx(&memory);
  return {model_name(), memory.ullTotalPhys, count_threads(), inspect_cores()};
}

bool has_arm_dot_product() noexcept {
  constexpr DWORD arm_v82_dot_product = 43;  // Not every SDK names it.
  return IsProcessorFeaturePresent(arm_v82_dot_product) != 0;
}

}  // namespace tenon::platform
