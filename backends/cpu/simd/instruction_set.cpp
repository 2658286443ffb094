#include "simd/targets.hpp"

#include <hwy/cache_control.h>

#include "simd/kernels.hpp"

namespace tenon::cpu {

namespace {

const char* name_of(std::int64_t target) {
  switch (target) {
    case HWY_AVX3: return "avx3";
    case HWY_AVX2: return "avx2";
    case HWY_SSE4: return "sse4";
    default: return (target & TENON_VECTOR_TARGETS) != 0 ? "neon" : "scalar";
  }
}

}  // namespace

InstructionSet choose_instruction_set(std::string_view name) {
  InstructionSet chosen;
  // Lower bits are better targets.
  for (std::int64_t left = (hwy::SupportedTargets() | HWY_BASELINE_SCALAR) & HWY_TARGETS; left != 0;
       left &= left - 1) {
    const std::int64_t target = left & -left;
    const InstructionSet candidate{name_of(target),          convert_kernels(target),
                                   layout_kernels(target),   compute_kernels(target),
                                   product_kernels(target),  quant_kernels(target),
                                   quantize_kernels(target), attention_kernels(target),
                                   image_kernels(target),    convolution_kernels(target)};
    if (candidate.name == name) return candidate;
    if (chosen.layout == nullptr) chosen = candidate;
  }
  return chosen;
}

void finish_streaming() { hwy::FlushStream(); }

}  // namespace tenon::cpu
