// The kernels that choose blocks for floats. Every instruction set gives the same bytes.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "simd/kernels.hpp"
#include "tenon/plugin/quant_format.hpp"

namespace tenon::cpu {

/// The values that one call takes: a sub-block for each lane of the widest vector.
inline constexpr std::int64_t quantize_batch = 512;

/// The largest magnitude that is quantised. Above it, a block's `d` or `m` may not fit in an f16.
constexpr float largest_quantized(const rules::QuantLayout& layout) {
  if (layout.scaling == rules::scaling_power_of_two) return std::numeric_limits<float>::max();
  const int scale_bits = layout.scales.low.bits + layout.scales.high.bits;
  const int scale = scale_bits == 0 ? 1 : (1 << scale_bits) - 1 - layout.scales.zero_point;
  const int codes = 1 << (layout.values.low.bits + layout.values.high.bits);
  const int level = rules::has_min(layout) ? 1 : rules::level_of(layout, codes - 1);
  return 65504.0F * static_cast<float>(scale * level);
}

/// Writes the first `blocks` blocks of `quantize_batch` aligned values. False if one of the values
/// is NaN or above `largest_quantized`.
using QuantizeKernel = bool (*)(const float* values, std::int64_t blocks, Byte* out);

struct QuantizeKernels {
  std::array<QuantizeKernel, quant_format_count> formats{};
};

}  // namespace tenon::cpu
