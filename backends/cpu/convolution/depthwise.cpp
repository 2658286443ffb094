// Convolution with one input channel in each group, and neighbouring groups in the lanes. The
// kernel finds each pixel through a table of pointers, into the input itself or into a copied band.
#include "convolution/depthwise.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "convolution/algorithms.hpp"
#include "convolution/band.hpp"

namespace tenon::cpu {
namespace {

class DepthwiseConvolution {
 public:
  DepthwiseConvolution(const ComputeContext& context, const ConvolutionJob& job)
      : context_(context),
        job_(job),
        lanes_(context.kernels.f32_lanes),
        panel_(context.products.panel_columns[0]),
        taps_(job.height.taps * job.width.taps),
        is_in_place_(job.groups % lanes_ == 0 && job.input.strides[1] == 1 &&
                     is_kernel_float(job.input.dtype)),
        dtype_(is_in_place_ ? job.input.dtype : DType::f32),
        fuses_(job.groups % lanes_ == 0 && job.output_channels == 1 &&
               can_fuse_epilogue(job, dtype_)),
        pitch_(even_share(in_vectors(job.groups), is_in_place_ && fuses_ ? 256 : panel_, lanes_)),
        grid_(depthwise_blocks(context, job, pitch_, max_columns, 896)),
        pointers_(Band::of_pointers(job, widened(grid_.largest()))) {
    if (!is_in_place_) band_.emplace(job, widened(grid_.largest()), DType::f32, pitch_);
  }

  void run() const {
    ScratchLayout layout;
    const std::int64_t band = layout.add(band_ ? band_->bytes() : pitch_ * 4);
    const std::int64_t pointers = layout.add(pointers_.bytes());
    const std::int64_t weights = layout.add(taps_ * pitch_ * 4);
    const std::int64_t sums =
        layout.add(4 * (fuses_ ? pitch_ : (max_columns + depthwise_pixels) * panel_));
    const std::int64_t taps = layout.add(taps_ * std::int64_t{sizeof(DepthwiseTap)});
    const std::int64_t offsets = layout.add(grid_.largest().pixels() * 8);
    grid_.run(
        context_, job_.context, depthwise_nanoseconds(job_), layout.bytes,
        [&](const OutputBlock& block, Byte* scratch) {
          locate_pixels(widened(block), scratch + band, scratch + pointers);
          pack_depthwise_weights(context_, job_, block, in_vectors(block.channels.size()),
                                 scratch + weights);
          DepthwiseRow row =
              first_row(block, scratch + weights, reinterpret_cast<DepthwiseTap*>(scratch + taps));
          row.inputs = reinterpret_cast<const Byte* const*>(scratch + pointers);
          convolve(block, row, scratch + sums, reinterpret_cast<std::int64_t*>(scratch + offsets));
        });
  }

 private:
  /// The sums of so many pixels stay in the first-level cache.
  static constexpr std::int64_t max_columns = 64;

  static constexpr std::int64_t pointer_bytes = sizeof(const Byte*);

  std::int64_t in_vectors(std::int64_t channels) const {
    return divide_up(channels, lanes_) * lanes_;
  }

  /// With the columns that the kernel computes and drops.
  static OutputBlock widened(OutputBlock block) {
    block.columns.end =
        block.columns.begin + divide_up(block.columns.size(), depthwise_pixels) * depthwise_pixels;
    return block;
  }

  /// In place, `band` is one pixel of zeros.
  void locate_pixels(const OutputBlock& block, Byte* band, Byte* pointers) const {
    if (!band_) {
      std::memset(band, 0, pitch_ * 4);
      return pointers_.point(block, block.channels.begin, band, pointers);
    }
    band_->fill(context_, block, block.channels, band);
    auto* table = reinterpret_cast<const Byte**>(pointers);
    const std::int64_t pixel_bytes = pitch_ * 4;
    for (std::int64_t at = 0, end = band_->bytes(); at < end; at += pixel_bytes)
      *table++ = band + at;
  }

  /// With its taps, which it lists in `table`.
  DepthwiseRow first_row(const OutputBlock& block, const Byte* weights, DepthwiseTap* table) const {
    const PatchStrides strides = pointers_.strides();
    const std::int64_t channels = in_vectors(block.channels.size());
    const std::int64_t columns = job_.width.taps;
    const auto list = [&](Range some, std::int64_t step) {
      DepthwiseTap* const first = table;
      for (std::int64_t y = 0; y < job_.height.taps; ++y) {
        for (std::int64_t x = some.begin; x < some.end; x += step) {
          *table++ = {(y * strides.tap_row + x * strides.tap_column) / pointer_bytes,
                      weights + (y * columns + x) * channels * 4};
        }
      }
      return std::span<const DepthwiseTap>(first, table);
    };
    // By the job and not the block, since it sets the order of the additions.
    const std::int64_t shared =
        job_.width.stride == 1 && job_.width.dilation == 1 ? columns / 3 * 3 : 0;
    return {block.columns.size(),
            channels,
            nullptr,
            strides.column / pointer_bytes,
            list({0, shared}, 3),
            list({shared, columns}, 1),
            nullptr,
            nullptr};
  }

  /// A fused epilogue has no `sums`, and keeps its bias there.
  void convolve(const OutputBlock& block, DepthwiseRow row, Byte* sums,
                std::int64_t* output_offsets) const {
    const std::int64_t columns = block.columns.size();
    const std::int64_t channel = block.channels.begin * job_.output_channels + block.group;
    FusedEpilogue epilogue{};
    if (fuses_) {
      epilogue = fuse_epilogue(context_, job_, block, channel, sums, output_offsets);
      row.epilogue = &epilogue;
    }
    const std::int64_t row_step = pointers_.strides().row / pointer_bytes;
    OutputBlock part = block;
    for_each_range(block.rows, max_columns / columns, [&](Range rows) {
      for (std::int64_t y = rows.begin; y < rows.end; ++y, row.inputs += row_step) {
        epilogue.pixel_offsets = output_offsets + (y - block.rows.begin) * columns;
        if (!fuses_) row.sums = sums + (y - rows.begin) * columns * panel_ * 4;
        context_.convolution.depthwise[slot(dtype_)](row);
      }
      part.rows = rows;
      if (!fuses_) finish_block(context_, job_, part, sums, columns, channel, job_.output_channels);
    });
  }

  const ComputeContext& context_;
  const ConvolutionJob& job_;
  std::int64_t lanes_;
  std::int64_t panel_;
  std::int64_t taps_;
  bool is_in_place_;
  DType dtype_;  ///< As the kernel reads the input.
  bool fuses_;
  std::int64_t pitch_;  ///< The channels of a block.
  BlockGrid grid_;
  Band pointers_;
  std::optional<Band> band_;
};

}  // namespace

BlockGrid depthwise_blocks(const ComputeContext& context, const ConvolutionJob& job,
                           std::int64_t channels, std::int64_t max_columns,
                           std::int64_t max_pixels) {
  BlockGrid grid(
      {job.output_channels, job.batch, job.height.outputs, job.width.outputs, job.groups}, 1,
      channels);
  grid.limit(BlockGrid::channels, channels);
  grid.limit(BlockGrid::images, 1);
  grid.limit(BlockGrid::columns, max_columns);
  grid.limit_pixels(max_pixels);
  grid.balance(context.tasks_for(depthwise_nanoseconds(job)), 1, 1);
  return grid;
}

void pack_depthwise_weights(const ComputeContext& context, const ConvolutionJob& job,
                            const OutputBlock& block, std::int64_t pitch, Byte* packed) {
  const std::int64_t* const strides = job.weight.strides;
  if (block.channels.size() != pitch) {
    std::memset(packed, 0, job.height.taps * job.width.taps * pitch * 4);
  }
  context.copy({{job.height.taps, job.width.taps * pitch, strides[3]},
                {job.width.taps, pitch, strides[4]},
                {block.channels.size(), 1, strides[0]}},
               {DType::f32, packed},
               {job.weight.dtype, address_of(job.weight, block.channels.begin * strides[0] +
                                                             block.group * strides[1])});
}

void convolve_depthwise(const ComputeContext& context, const ConvolutionJob& job) {
  DepthwiseConvolution(context, job).run();
}

}  // namespace tenon::cpu
