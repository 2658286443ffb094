// What the two ways to do a convolution with one input channel in each group share. The channels of
// their blocks are the job's groups, and a block's group is one of the outputs of each.
#pragma once

#include <cstdint>

#include "convolution/operands.hpp"

namespace tenon::cpu {

/// It is bound by loads, not by multiplications.
inline std::int64_t depthwise_nanoseconds(const ConvolutionJob& job) {
  return 2 * nanoseconds_for(job);
}

/// Each is of one image.
BlockGrid depthwise_blocks(const ComputeContext& context, const ConvolutionJob& job,
                           std::int64_t channels, std::int64_t max_columns,
                           std::int64_t max_pixels);

/// Writes f32 [rows, columns, `pitch`]. Any room that the block's channels leave is zeroed.
void pack_depthwise_weights(const ComputeContext& context, const ConvolutionJob& job,
                            const OutputBlock& block, std::int64_t pitch, Byte* packed);

}  // namespace tenon::cpu
