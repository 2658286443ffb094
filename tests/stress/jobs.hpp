// Short programs that between them use every feature, and know their own results.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tenon/device.hpp"

namespace tenon::test {

struct Setting {
  Device device;
  Device peer;            ///< Any other device, or the cpu.
  std::string folder;     ///< For this thread alone.
  std::int64_t rows = 3;  ///< Of the job's tensors: from 3 to 2000.
};

struct StressJob {
  const char* name;
  /// False for a wrong result. Whatever Tenon throws comes out.
  bool (*run)(const Setting& setting);
};

std::span<const StressJob> stress_jobs();

/// Those, and the ones in slow_jobs.cpp, which take too long to sweep in every run of the tests.
std::vector<StressJob> all_stress_jobs();

}  // namespace tenon::test
