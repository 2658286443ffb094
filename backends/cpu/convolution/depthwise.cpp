// Convolution with one input channel in each group. The lanes are neighbouring groups, or, if the
// input is stored plane by plane, neighbouring pixels of a row.
#include <algorithm>
#include <cstdlib>

#include "convolution/algorithms.hpp"
#include "convolution/band.hpp"
#include "convolution/operands.hpp"

namespace tenon::cpu {
namespace {

class DepthwiseConvolution {
 public:
  DepthwiseConvolution(const ComputeContext& context, const ConvolutionJob& job)
      : context_(context),
        job_(job),
        panel_(context.products.panel_columns[0]),
        taps_(job.height.taps * job.width.taps),
        is_planar_(chooses_planes()),
        grid_(choose_blocks()),
        band_(job, grid_.largest(), DType::f32, pitch()) {}

  void run() const {
    ScratchLayout layout;
    constexpr std::int64_t pixels = pixels_at_once;
    // The kernel reads whole panels, also at the end of a plane.
    const std::int64_t band = layout.add(band_.bytes() + panel_ * 4);
    const std::int64_t weights = layout.add(taps_ * panel_ * 4);
    const std::int64_t sums = layout.add(pixels * panel_ * 4);
    const std::int64_t offsets = layout.add((pixels + taps_) * 8);
    grid_.run(context_, job_.context, nanoseconds(), layout.bytes,
              [&](const OutputBlock& block, Byte* scratch) {
                auto* const table = reinterpret_cast<std::int64_t*>(scratch + offsets);
                std::fill_n(table, pixels, 0);
                const PatchStrides strides = band_.strides();
                strides.list_taps({0, job_.height.taps}, {0, job_.width.taps}, table + pixels);
                band_.fill(context_, block, block.channels, scratch + band);
                pack_weights(block, scratch + weights);
                const DepthwiseTile tile{0,
                                         0,
                                         scratch + band,
                                         table,
                                         table + pixels,
                                         taps_,
                                         scratch + weights,
                                         scratch + sums};
                is_planar_ ? convolve_planes(block, strides, table, tile)
                           : convolve_channels(block, strides, table, tile);
              });
  }

 private:
  /// It is bound by loads, not by multiplications.
  std::int64_t nanoseconds() const { return 4 * nanoseconds_for(job_); }

  bool chooses_planes() const {
    const std::int64_t lanes = context_.kernels.f32_lanes;
    const bool is_stored_in_planes =
        std::abs(job_.input.strides[3]) < std::abs(job_.input.strides[1]);
    return job_.width.stride == 1 && job_.width.outputs >= lanes &&
           (job_.groups < lanes / 2 || (is_stored_in_planes && job_.width.outputs >= 2 * lanes));
  }

  /// The grid's channels are the job's groups, and its groups are the outputs of each.
  BlockGrid choose_blocks() const {
    const std::int64_t channels = is_planar_ ? 1 : panel_;
    BlockGrid grid(
        {job_.output_channels, job_.batch, job_.height.outputs, job_.width.outputs, job_.groups}, 1,
        channels);
    grid.limit(BlockGrid::channels, channels);
    grid.limit(BlockGrid::images, 1);
    grid.limit(BlockGrid::columns, is_planar_ ? 4096 : pixels_at_once);
    grid.limit_pixels(is_planar_ ? 8192 : 896);
    grid.balance(context_.tasks_for(nanoseconds()), 1, 1);
    return grid;
  }

  std::int64_t pitch() const {
    const std::int64_t lanes = context_.kernels.f32_lanes;
    return is_planar_ ? 1 : std::min(divide_up(job_.groups, lanes) * lanes, panel_);
  }

  /// Their sums stay in the first-level cache.
  static constexpr std::int64_t pixels_at_once = 64;

  void pack_weights(const OutputBlock& block, Byte* packed) const {
    const std::int64_t* const strides = job_.weight.strides;
    const std::int64_t lanes = is_planar_ ? panel_ : block.channels.size();
    if (lanes != panel_) std::fill_n(packed, taps_ * panel_ * 4, Byte{});
    context_.copy({{job_.height.taps, job_.width.taps * panel_, strides[3]},
                   {job_.width.taps, panel_, strides[4]},
                   {lanes, 1, is_planar_ ? 0 : strides[0]}},
                  {DType::f32, packed},
                  {job_.weight.dtype, address_of(job_.weight, block.channels.begin * strides[0] +
                                                                  block.group * strides[1])});
  }

  std::int64_t first_output_channel(const OutputBlock& block) const {
    return block.channels.begin * job_.output_channels + block.group;
  }

  void convolve_channels(const OutputBlock& block, const PatchStrides& strides,
                         std::int64_t* pixel_offsets, DepthwiseTile tile) const {
    const Byte* const band = tile.input;
    tile.channels = block.channels.size();
    OutputBlock part = block;
    for_each_range(block.rows, pixels_at_once / block.columns.size(), [&](Range rows) {
      part.rows = rows;
      strides.list_pixels(part, pixel_offsets);
      tile.pixels = part.pixels();
      std::fill(pixel_offsets + tile.pixels, pixel_offsets + pixels_at_once, 0);
      tile.input = band + (rows.begin - block.rows.begin) * strides.row;
      context_.convolution.depthwise(tile);
      finish_block(context_, job_, part, tile.sums, block.columns.size(),
                   first_output_channel(block), job_.output_channels);
    });
  }

  /// The kernel's pixels are the rows of the block, or the panels of its only row.
  void convolve_planes(const OutputBlock& block, const PatchStrides& strides,
                       std::int64_t* pixel_offsets, DepthwiseTile tile) const {
    const Byte* const band = tile.input;
    const auto convolve = [&](std::int64_t row, Range columns, std::int64_t count, bool goes_down) {
      const std::int64_t step = goes_down ? strides.row : panel_ * 4;
      for (std::int64_t i = 0; i < pixels_at_once; ++i) pixel_offsets[i] = i < count ? i * step : 0;
      tile.pixels = count;
      tile.channels = std::min(columns.size(), panel_);
      tile.input =
          band + (row - block.rows.begin) * strides.row + (columns.begin - block.columns.begin) * 4;
      context_.convolution.depthwise(tile);
      epilogue_at(job_, {block.images.begin, first_output_channel(block), row, columns.begin}, 2, 3)
          .finish(context_, goes_down ? count : 1, columns.size(), {DType::f32, tile.sums, panel_});
    };
    if (block.rows.size() >= depthwise_pixels) {
      return for_each_range(block.rows, pixels_at_once, [&](Range rows) {
        for_each_range(block.columns, panel_,
                       [&](Range columns) { convolve(rows.begin, columns, rows.size(), true); });
      });
    }
    for (std::int64_t row = block.rows.begin; row < block.rows.end; ++row) {
      for_each_range(block.columns, pixels_at_once * panel_, [&](Range columns) {
        convolve(row, columns, divide_up(columns.size(), panel_), false);
      });
    }
  }

  const ComputeContext& context_;
  const ConvolutionJob& job_;
  std::int64_t panel_;
  std::int64_t taps_;
  bool is_planar_;
  BlockGrid grid_;
  Band band_;
};

}  // namespace

void convolve_depthwise(const ComputeContext& context, const ConvolutionJob& job) {
  DepthwiseConvolution(context, job).run();
}

}  // namespace tenon::cpu
