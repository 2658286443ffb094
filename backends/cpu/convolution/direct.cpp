// Convolution as products whose rows are the patches of a band. Each panel of output channels goes
// through the weights in blocks, which are packed as they are needed.
#include <algorithm>
#include <cstdlib>
#include <optional>

#include "convolution/algorithms.hpp"
#include "convolution/band.hpp"
#include "convolution/operands.hpp"

namespace tenon::cpu {
namespace {

class DirectConvolution {
 public:
  DirectConvolution(const ComputeContext& context, const ConvolutionJob& job)
      : context_(context),
        job_(job),
        dtype_(convolves_pairs(context, job) ? DType::bf16 : DType::f32),
        unit_(4 / size_of(dtype_)),
        panel_(context.products.panel_columns[0]),
        grid_({job.groups, job.batch, job.height.outputs, job.width.outputs, job.output_channels},
              1, panel_) {
    choose_weight_blocks();
    choose_output_blocks();
  }

  void run() const {
    ScratchLayout layout;
    const std::int64_t pixels = grid_.largest().pixels();
    const std::int64_t band = layout.add(band_ ? band_->bytes() : 0);
    const std::int64_t weights = layout.add(rows_ * columns_ * steps_of(inputs_) * panel_ * 4);
    const std::int64_t sums = layout.add(pixels * panel_ * 4);
    const std::int64_t bias = layout.add(panel_ * 4);
    const std::int64_t offsets = layout.add((2 * pixels + rows_ * columns_) * 8);
    const Prefetcher prefetcher(job_, grid_.largest(), first_weights(grid_[0]));
    grid_.run(context_, job_.context, nanoseconds_for(job_), layout.bytes,
              [&](const OutputBlock& block, Byte* scratch) {
                auto* const tables = reinterpret_cast<std::int64_t*>(scratch + offsets);
                convolve(block, prefetcher,
                         {scratch + band, scratch + weights, scratch + sums, scratch + bias, tables,
                          tables + pixels, tables + 2 * pixels});
              });
  }

 private:
  struct Buffers {
    Byte* band;
    Byte* weights;
    Byte* sums;
    Byte* bias;
    std::int64_t* pixel_offsets;
    std::int64_t* output_offsets;
    std::int64_t* segment_offsets;
  };

  std::int64_t steps_of(std::int64_t inputs) const { return divide_up(inputs, unit_); }

  /// Blocks follow the order in which the weights are stored, so that packing reads long runs.
  void choose_weight_blocks() {
    constexpr std::int64_t max_steps = 152;  // A packed block fits the first-level cache.
    constexpr std::int64_t min_segment = 16;
    const std::int64_t* const strides = job_.weight.strides;
    const bool taps_are_inner = std::abs(strides[4]) < std::abs(strides[2]);
    const std::int64_t taps = taps_are_inner ? job_.height.taps * job_.width.taps : 1;
    const std::int64_t steps =
        std::max(max_steps / taps / min_segment, std::int64_t{1}) * min_segment;
    inputs_ = even_share(job_.input_channels, steps * unit_, min_segment * unit_);
    const auto room = [&](std::int64_t used) {
      return std::max<std::int64_t>(max_steps / used, 1);
    };
    columns_ = even_share(job_.width.taps, room(steps_of(inputs_)), 1);
    rows_ = even_share(job_.height.taps, room(steps_of(inputs_) * columns_), 1);
  }

  void choose_output_blocks() {
    constexpr std::int64_t max_pixels = 448;  // Packing then takes 3% of the time.
    const std::int64_t pitch = steps_of(job_.input_channels) * unit_;
    grid_.limit_pixels(max_pixels);
    const bool needs_band = !is_ready_in_place();
    for (std::int64_t pixels = max_pixels / 2; needs_band && pixels > 0; pixels /= 2) {
      if (Band(job_, grid_.largest(), dtype_, pitch).bytes() <= 2 * context_.tuning.l2_bytes) break;
      grid_.limit_pixels(pixels);
    }
    // Packing a weight takes as long as multiplying it by about 12 pixels.
    grid_.balance(context_.tasks_for(nanoseconds_for(job_)), 12,
                  needs_band ? 16 / (job_.height.taps * job_.width.taps) + 1 : 1);
    if (needs_band) band_.emplace(job_, grid_.largest(), dtype_, pitch);
  }

  bool is_ready_in_place() const {
    const auto is_inside = [](const ConvolutionAxis& axis) {
      const std::int64_t last = (axis.outputs - 1) * axis.stride + (axis.taps - 1) * axis.dilation;
      return axis.padding == 0 && last < axis.inputs;
    };
    return job_.input.dtype == dtype_ && job_.input_channels % unit_ == 0 &&
           (job_.input.strides[1] == 1 || job_.input_channels == 1) && is_inside(job_.height) &&
           is_inside(job_.width);
  }

  /// The block's first patch, in the band or in the input itself.
  std::pair<const Byte*, PatchStrides> patches_of(const OutputBlock& block, Byte* band) const {
    const std::int64_t channel = block.group * job_.input_channels;
    if (band_) {
      band_->fill(context_, block, {channel, channel + job_.input_channels}, band);
      return {band, band_->strides()};
    }
    const auto bytes = [&](int axis) { return job_.input.strides[axis] * size_of(dtype_); };
    const PatchStrides strides{bytes(0), bytes(2) * job_.height.stride,
                               bytes(3) * job_.width.stride, bytes(2) * job_.height.dilation,
                               bytes(3) * job_.width.dilation};
    return {address_of(job_.input) + block.images.begin * strides.image + channel * bytes(1) +
                block.rows.begin * strides.row + block.columns.begin * strides.column,
            strides};
  }

  WeightBlock first_weights(const OutputBlock& block) const {
    const Range panel{block.channels.begin,
                      std::min(block.channels.begin + panel_, block.channels.end)};
    return {block.group, panel, {0, inputs_}, {0, rows_}, {0, columns_}};
  }

  /// Moves to the next block of the panel, and else to the next panel. False after the last.
  bool advance(WeightBlock& weights, Range channels) const {
    const auto step = [](Range& range, std::int64_t size, Range whole) {
      const bool wraps = range.end == whole.end;
      range.begin = wraps ? whole.begin : range.end;
      range.end = std::min(range.begin + size, whole.end);
      return !wraps;
    };
    return step(weights.inputs, inputs_, {0, job_.input_channels}) ||
           step(weights.columns, columns_, {0, job_.width.taps}) ||
           step(weights.rows, rows_, {0, job_.height.taps}) ||
           step(weights.outputs, panel_, channels);
  }

  void convolve(const OutputBlock& block, const Prefetcher& prefetcher,
                const Buffers& buffers) const {
    const auto [patches, strides] = patches_of(block, buffers.band);
    strides.list_pixels(block, buffers.pixel_offsets);
    const auto multiply =
        unit_ == 2 ? context_.convolution.patches_of_pairs : context_.convolution.patches;
    WeightBlock next = first_weights(block);
    for (bool has_next = true, accumulates = false; has_next;) {
      const WeightBlock weights = next;
      has_next = advance(next, block.channels);
      weights.pack(context_, job_, dtype_, buffers.weights);

      // The taps of a row are one segment if their values are neighbours.
      const std::int64_t steps = steps_of(weights.inputs.size());
      const std::int64_t joined = strides.tap_column == 4 * steps ? weights.columns.size() : 1;
      strides.list_taps(weights.rows, {weights.columns.begin, weights.columns.end + 1 - joined},
                        buffers.segment_offsets);
      LinePrefetch prefetch = prefetcher.during(block, weights, has_next ? &next : nullptr,
                                                block.pixels() * weights.taps() * steps);

      OutputBlock panel = block;
      panel.channels = weights.outputs;
      const std::int64_t channel = block.group * job_.output_channels + weights.outputs.begin;
      const bool finishes = !has_next || next.outputs.begin != weights.outputs.begin;
      const bool fuses =
          finishes && weights.outputs.size() == panel_ && can_fuse_epilogue(job_, dtype_);
      const FusedEpilogue epilogue = fuses ? fuse_epilogue(context_, job_, panel, channel,
                                                           buffers.bias, buffers.output_offsets)
                                           : FusedEpilogue{};
      multiply(
          {block.pixels(), weights.outputs.size(), patches + weights.inputs.begin * size_of(dtype_),
           buffers.pixel_offsets, buffers.segment_offsets, weights.taps() / joined, steps * joined,
           buffers.weights, buffers.sums, accumulates, fuses ? &epilogue : nullptr},
          prefetch);
      if (finishes && !fuses) {
        finish_block(context_, job_, panel, buffers.sums, block.columns.size(), channel);
      }
      accumulates = !finishes;
    }
  }

  const ComputeContext& context_;
  const ConvolutionJob& job_;
  DType dtype_;        ///< Of both sides, as the kernel reads them.
  std::int64_t unit_;  ///< The input channels of one step.
  std::int64_t panel_;
  BlockGrid grid_;
  std::optional<Band> band_;
  // Of a block of weights.
  std::int64_t inputs_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
};

}  // namespace

bool convolves_pairs(const ComputeContext& context, const ConvolutionJob& job) {
  return context.convolution.patches_of_pairs != nullptr && job.input.dtype == DType::bf16 &&
         job.weight.dtype == DType::bf16;
}

void convolve_directly(const ComputeContext& context, const ConvolutionJob& job) {
  DirectConvolution(context, job).run();
}

}  // namespace tenon::cpu
