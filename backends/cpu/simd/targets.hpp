// Which of Highway's targets are built. Include this before any header of Highway's.
#pragma once

#include <cstdint>

// Others would add size and no speed, and SVE's vectors cannot be kept in arrays. Bit 29 is NEON
// without AES, which has a name only after Highway 1.0.3.
#ifndef TENON_VECTOR_TARGETS
#define TENON_VECTOR_TARGETS (HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | (1LL << 29))
#endif
#define HWY_DISABLED_TARGETS (~(TENON_VECTOR_TARGETS | HWY_EMU128 | HWY_SCALAR))
#define HWY_COMPILE_ALL_ATTAINABLE

/// Whether the target now being compiled has vectors.
#define TENON_HAS_VECTORS ((HWY_TARGET & TENON_VECTOR_TARGETS) != 0)

/// The version of an exported function for one target. Highway's own choice is the program's to
/// make.
#define TENON_FOR_TARGET(function, target) \
  HWY_DISPATCH_TABLE(function)[::tenon::cpu::dispatch_index(target)]

#include <hwy/targets.h>

namespace tenon::cpu {

inline std::size_t dispatch_index([[maybe_unused]] std::int64_t target) {
#if (HWY_TARGETS & (HWY_TARGETS - 1)) == 0
  return 0;
#else
  hwy::ChosenTarget chosen;
  chosen.Update(target);
  return chosen.GetIndex();
#endif
}

}  // namespace tenon::cpu
