// The kernels' arguments, for the host.
#pragma once

#include <bit>
#include <cstdint>

namespace tenon::gpu {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;
#define TENON_RULE constexpr
#define TENON_CONSTANTS 256
#include "gpu/kernels/arguments.h"
#undef TENON_CONSTANTS
#undef TENON_RULE

constexpr Divisor divisor_of(std::int64_t extent) {
  const auto narrow = static_cast<std::uint32_t>(extent);
  const auto shift = static_cast<std::uint32_t>(std::bit_width(narrow - 1));
  const std::uint64_t excess = (std::uint64_t{1} << shift) - narrow;
  return {narrow, static_cast<std::uint32_t>((excess << 32) / narrow + 1), shift};
}

}  // namespace tenon::gpu
