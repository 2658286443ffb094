// What this process may use of the machine.
#pragma once

#include <cstdint>
#include <string>

namespace tenon::platform {

/// A size is 0 if the system does not report it.
struct Cores {
  std::int64_t l2_bytes = 0;
  std::int64_t l3_bytes = 0;  ///< What one core reaches.
  std::uint32_t cache_line = 0;
  bool has_slow_cores = false;  ///< Efficiency cores beside performance cores.
};

struct Machine {
  std::string model;               ///< May be empty.
  std::uint64_t memory_bytes = 0;  ///< Within a container's limit.
  int threads = 1;                 ///< As many as the affinity mask and a container's quota allow.
  Cores cores;
};

Machine inspect_machine();

/// Whether this is an Arm processor with `sdot`.
bool has_arm_dot_product() noexcept;

}  // namespace tenon::platform
