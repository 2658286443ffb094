// What this process may use of the machine.
#pragma once

#include <cstdint>
#include <string>

#include "tuning.hpp"

namespace tenon::cpu {

struct Machine {
  std::string model;
  std::uint64_t memory_bytes = 0;
  std::uint32_t cache_line = 64;
  Tuning tuning;  ///< With as many threads as the affinity mask and the cgroup's quota allow.
};

Machine inspect_machine();

/// From then on, `has_forked` is true in a child.
void watch_for_fork();
bool has_forked() noexcept;

}  // namespace tenon::cpu
