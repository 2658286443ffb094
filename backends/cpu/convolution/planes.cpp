// Convolution of each channel by itself, with neighbouring pixels of a row in the lanes.
#include <algorithm>
#include <cstdlib>

#include "convolution/algorithms.hpp"
#include "convolution/band.hpp"
#include "convolution/depthwise.hpp"

namespace tenon::cpu {
namespace {

class PlaneConvolution {
 public:
  PlaneConvolution(const ComputeContext& context, const ConvolutionJob& job)
      : context_(context),
        job_(job),
        panel_(context.products.panel_columns[0]),
        taps_(job.height.taps * job.width.taps),
        grid_(depthwise_blocks(context, job, 1, 4096, 8192)),
        band_(job, grid_.largest(), DType::f32, 1) {}

  void run() const {
    ScratchLayout layout;
    // The kernel reads whole panels, also at the end of a plane.
    const std::int64_t band = layout.add(band_.bytes() + panel_ * 4);
    const std::int64_t weights = layout.add(taps_ * 4);
    const std::int64_t sums = layout.add(max_runs * panel_ * 4);
    const std::int64_t offsets = layout.add((max_runs + taps_) * 8);
    grid_.run(
        context_, job_.context, depthwise_nanoseconds(job_), layout.bytes,
        [&](const OutputBlock& block, Byte* scratch) {
          auto* const table = reinterpret_cast<std::int64_t*>(scratch + offsets);
          band_.strides().list_taps({0, job_.height.taps}, {0, job_.width.taps}, table + max_runs);
          band_.fill(context_, block, block.channels, scratch + band);
          pack_depthwise_weights(context_, job_, block, 1, scratch + weights);
          convolve(block, table,
                   {0, 0, scratch + band, table, table + max_runs, taps_,
                    reinterpret_cast<const float*>(scratch + weights), scratch + sums});
        });
  }

 private:
  /// Their sums stay in the first-level cache.
  static constexpr std::int64_t max_runs = 64;

  /// The kernel's runs are the rows of the block, or the panels of one row.
  void convolve(const OutputBlock& block, std::int64_t* run_offsets, PlaneTile tile) const {
    const Byte* const band = tile.input;
    const std::int64_t row_bytes = band_.strides().row;
    const std::int64_t channel = block.channels.begin * job_.output_channels + block.group;
    const auto convolve = [&](std::int64_t row, Range columns, std::int64_t count, bool goes_down) {
      const std::int64_t step = goes_down ? row_bytes : panel_ * 4;
      for (std::int64_t i = 0; i < max_runs; ++i) run_offsets[i] = i < count ? i * step : 0;
      tile.runs = count;
      tile.length = std::min(columns.size(), panel_);
      tile.input =
          band + (row - block.rows.begin) * row_bytes + (columns.begin - block.columns.begin) * 4;
      context_.convolution.plane(tile);
      epilogue_at(job_, {block.images.begin, channel, row, columns.begin}, 2, 3)
          .finish(context_, goes_down ? count : 1, columns.size(), {DType::f32, tile.sums, panel_});
    };
    if (block.rows.size() >= depthwise_pixels) {
      return for_each_range(block.rows, max_runs, [&](Range rows) {
        for_each_range(block.columns, panel_,
                       [&](Range columns) { convolve(rows.begin, columns, rows.size(), true); });
      });
    }
    for (std::int64_t row = block.rows.begin; row < block.rows.end; ++row) {
      for_each_range(block.columns, max_runs * panel_, [&](Range columns) {
        convolve(row, columns, divide_up(columns.size(), panel_), false);
      });
    }
  }

  const ComputeContext& context_;
  const ConvolutionJob& job_;
  std::int64_t panel_;
  std::int64_t taps_;
  BlockGrid grid_;
  Band band_;
};

}  // namespace

bool try_planes(const ComputeContext& context, const ConvolutionJob& job) {
  const std::int64_t lanes = context.kernels.f32_lanes;
  const bool is_stored_in_planes = std::abs(job.input.strides[3]) < std::abs(job.input.strides[1]);
  const bool suits =
      job.width.stride == 1 && job.width.outputs >= lanes &&
      (job.groups < lanes / 2 || (is_stored_in_planes && job.width.outputs >= 2 * lanes));
  if (suits) PlaneConvolution(context, job).run();
  return suits;
}

}  // namespace tenon::cpu
