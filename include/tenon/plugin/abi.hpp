// The ground rules of the backend boundary.
//
// Only C-layout data crosses it: no standard library type, exception or RTTI. Interfaces have
// single inheritance, no overloads and a protected destructor, because whoever made an object
// releases it. Every method may be called from any thread, unless it says otherwise. No `Message*`
// is null.
//
// No interface, struct or constant of a released version ever changes, except that a later
// `PluginDescriptor` may be longer. A new ability is a new interface, asked for by name and
// version. Enums may gain values, and a backend declines a job with one that it does not know.
#pragma once

#if __cplusplus < 202002L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 202002L)
#error "Tenon needs C++20: compile with -std=c++20"
#endif

#include <cstdint>

#include "tenon/plugin/portability.hpp"

namespace tenon {

/// A plugin loads in any runtime of its major version whose minor version is not lower.
inline constexpr std::uint32_t abi_major = 1;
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
