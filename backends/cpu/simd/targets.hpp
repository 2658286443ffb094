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

/// Defines `name(target)`, which calls that target's `target_name()`. Highway's own choice of
/// target is the program's to make.
#define TENON_EXPORT_KERNELS(name)                                      \
  namespace tenon::cpu {                                                \
  HWY_EXPORT(target_##name);                                            \
  decltype(name(0)) name(std::int64_t target) {                         \
    return HWY_DISPATCH_TABLE(target_##name)[dispatch_index(target)](); \
  }                                                                     \
  }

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
