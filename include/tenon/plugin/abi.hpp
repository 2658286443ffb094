// The ground rules of the backend boundary.
//
// Only C-layout data crosses it: no standard library type, exception or RTTI. Interfaces have
// single inheritance, no overloads and a protected destructor, because whoever made an object
// releases it. Structs that may grow start with their size. Every method may be called from any
// thread.
#pragma once

#include <cstdint>

namespace tenon {

/// While the major version is 0, a plugin must match both numbers.
inline constexpr std::uint32_t abi_major = 0;
inline constexpr std::uint32_t abi_minor = 1;

inline constexpr std::int32_t max_rank = 64;

enum class Status : std::int32_t {
  ok = 0,
  /// The backend does not do this job and has touched nothing. The core finds another way.
  declined = 1,
  invalid_argument = 2,
  out_of_memory = 3,
  overflow = 4,
  failed = 5,
  /// A fatal error of the driver. The core refuses all later work on this device.
  device_lost = 6,
};

/// The caller's storage for the reason of a failure: UTF-8, ended by a zero byte.
struct Message {
  char text[512];
};

}  // namespace tenon
