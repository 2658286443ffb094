// A convolution's weights on their way to the kernels, and its sums on their way to the output.
#pragma once

#include <cstdint>

#include "compute/epilogue.hpp"
#include "convolution/blocks.hpp"
#include "simd/convolution_kernels.hpp"

namespace tenon::cpu {

/// Part of one group's weights, with at most a panel of output channels.
struct WeightBlock {
  std::int64_t taps() const { return rows.size() * columns.size(); }

  Byte* address(const ConvolutionJob& job) const;

  /// Writes [rows, columns, steps, panel, inputs of a step]. A step is one f32 or two bf16. Padding
  /// is zero.
  void pack(const ComputeContext& context, const ConvolutionJob& job, DType dtype,
            Byte* packed) const;

  std::int64_t group;
  Range outputs;
  Range inputs;
  Range rows;
  Range columns;
};

/// The cache lines of a block of a tensor. They also serve for other blocks that are no larger.
class CacheLines {
 public:
  CacheLines(DType dtype, const std::int64_t* strides, const std::array<Range, 4>& ranges);

  /// Spreads the lines of the block at `first` over `work`: a product's steps times its pixels.
  LinePrefetch prefetch(const Byte* first, std::int64_t work) const {
    return {first, offsets_, (count_ << LinePrefetch::fraction_bits) / work};
  }

 private:
  static constexpr std::int64_t max_lines = 4096;

  LocalBuffer memory_{max_lines * sizeof(std::int64_t)};
  std::int64_t* offsets_;
  std::int64_t count_ = 0;
};

/// What a block of outputs prefetches: each block of weights while it multiplies the one before,
/// and during the last, the panel of the output or of the residual that the epilogue then needs.
class Prefetcher {
 public:
  Prefetcher(const ConvolutionJob& job, const OutputBlock& largest, const WeightBlock& first);

  /// `next` is null after the last.
  LinePrefetch during(const OutputBlock& block, const WeightBlock& present, const WeightBlock* next,
                      std::int64_t work) const;

 private:
  const ConvolutionJob& job_;
  const Elements& finished_;
  CacheLines weights_;
  CacheLines panel_;
};

/// From one image, channel, row and column on. Its rows are along axis `row_axis` of the output,
/// and its columns along `column_axis`.
Epilogue epilogue_at(const ConvolutionJob& job, const std::array<std::int64_t, 4>& index,
                     int row_axis, int column_axis);

/// Writes a block of the output from `sums`, which is [images, rows, `pitch` columns, panel].
/// Channel `c` of the sums is channel `channel + c * channel_step` of the output.
void finish_block(const ComputeContext& context, const ConvolutionJob& job,
                  const OutputBlock& block, Byte* sums, std::int64_t pitch, std::int64_t channel,
                  std::int64_t channel_step = 1);

/// Whether a kernel whose input is `dtype` can do the job's epilogue.
bool can_fuse_epilogue(const ConvolutionJob& job, DType dtype);

/// For a block whose channels start at `channel` of the output. It fills `bias`, which has room for
/// the block's channels, and `pixel_offsets`.
FusedEpilogue fuse_epilogue(const ComputeContext& context, const ConvolutionJob& job,
                            const OutputBlock& block, std::int64_t channel, Byte* bias,
                            std::int64_t* pixel_offsets);

/// On one core, for the direct algorithm.
std::int64_t nanoseconds_for(const ConvolutionJob& job);

}  // namespace tenon::cpu
