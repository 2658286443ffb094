// The host's side of kernels/divisor.h.
#pragma once

#include <bit>
#include <cstdint>

namespace tenon::gpu {

using std::uint32_t;
using std::uint64_t;
#define TENON_RULE constexpr
#include "gpu/kernels/divisor.h"
#undef TENON_RULE

constexpr Divisor divisor_of(std::int64_t extent) {
  const auto narrow = static_cast<std::uint32_t>(extent);
  const auto shift = static_cast<std::uint32_t>(std::bit_width(narrow - 1));
  const std::uint64_t excess = (std::uint64_t{1} << shift) - narrow;
  return {narrow, static_cast<std::uint32_t>((excess << 32) / narrow + 1), shift};
}

}  // namespace tenon::gpu
