// Winograd's algorithm for 3x3 kernels: tiles of the input and the weights are transformed, their
// points are multiplied, and the sums are transformed back. The weights are transformed as they are
// needed, since transformed ones would be two to four times as much to read from memory.
#include <algorithm>
#include <atomic>

#include "convolution/algorithms.hpp"
#include "convolution/band.hpp"
#include "convolution/winograd_products.hpp"

namespace tenon::cpu {
namespace {

template <class Form>
class WinogradConvolution {
 public:
  WinogradConvolution(const ComputeContext& context, const ConvolutionJob& job)
      : context_(context),
        job_(job),
        lanes_(context.kernels.f32_lanes),
        panel_(context.products.panel_columns[0]),
        grid_(choose_blocks()),
        largest_(grid_.largest()),
        form_(context, tiles_in(largest_), job.input_channels),
        band_(job, largest_, DType::f32, form_.inputs()) {}

  static std::int64_t tiles_in(Range outputs) { return divide_up(outputs.size(), side); }
  static std::int64_t tiles_in(const OutputBlock& block) {
    return block.images.size() * tiles_in(block.rows) * tiles_in(block.columns);
  }

  /// False if a result is not finite.
  bool run() const {
    ScratchLayout layout;
    const std::int64_t tiles = tiles_in(largest_);
    const std::int64_t weights = layout.add(form_.weight_bytes());
    const std::int64_t points = layout.add(form_.point_bytes(tiles));
    const std::int64_t sums =
        layout.add(largest_.channels.size() / panel_ * form_.sum_bytes(tiles));
    const std::int64_t spare = layout.add(std::max({band_.bytes(), 9 * form_.inputs() * panel_ * 4,
                                                    side * largest_.columns.size() * panel_ * 4}));
    const Prefetcher prefetcher(job_, largest_, weights_from(grid_[0], 0, 0));
    std::atomic<bool> is_finite = true;
    grid_.run(context_, job_.context, nanoseconds(), layout.bytes,
              [&](const OutputBlock& block, Byte* scratch) {
                const Buffers buffers{scratch + weights, scratch + points, scratch + sums,
                                      scratch + spare};
                if (is_finite && !convolve(block, prefetcher, buffers)) is_finite = false;
              });
    return is_finite;
  }

 private:
  static constexpr std::int64_t side = Form::side;

  struct Buffers {
    Byte* weights;
    Byte* points;
    Byte* sums;
    Byte* spare;  ///< For the band, packed weights and a row of output tiles, in turn.
  };

  std::int64_t nanoseconds() const { return nanoseconds_for(job_) / 3; }

  BlockGrid choose_blocks() const {
    BlockGrid grid(
        {job_.groups, job_.batch, job_.height.outputs, job_.width.outputs, job_.output_channels},
        side, panel_);
    const std::int64_t max_pixels = Form::max_tiles * side * side;
    grid.limit(BlockGrid::columns, 64);
    grid.limit_pixels(max_pixels);
    grid.limit(BlockGrid::channels, 64 * max_pixels / grid.largest().pixels());
    // Transforming a weight takes as long as multiplying it by about 32 pixels.
    grid.balance(context_.tasks_for(nanoseconds()), 32, 16);
    return grid;
  }

  /// Calls `visit(first tile, image, row)` for each row of tiles, counting from the block's start.
  static void for_each_tile_row(const OutputBlock& block, const auto& visit) {
    std::int64_t tile = 0;
    for (std::int64_t image = 0; image < block.images.size(); ++image) {
      for (std::int64_t row = 0; row < block.rows.size(); row += side) {
        visit(tile, image, row);
        tile += tiles_in(block.columns);
      }
    }
  }

  void transform_inputs(OutputBlock block, Range inputs, const Buffers& buffers) const {
    for (Range* each : {&block.rows, &block.columns})
      each->end = each->begin + tiles_in(*each) * side;
    const std::int64_t first = block.group * job_.input_channels;
    band_.fill(context_, block, {first + inputs.begin, first + inputs.end}, buffers.spare);
    const PatchStrides strides = band_.strides();
    const std::int64_t tiles = tiles_in(block);
    const auto transform = [&](std::int64_t tile, std::int64_t offset) {
      form_.transform_inputs({buffers.spare + offset, strides.row, strides.column, lanes_ * 4},
                             tile, tiles, inputs.size(), buffers.points);
    };
    for_each_tile_row(block, [&](std::int64_t tile, std::int64_t image, std::int64_t row) {
      for (std::int64_t column = 0; column < block.columns.size(); column += side) {
        transform(tile++, image * strides.image + row * strides.row + column * strides.column);
      }
    });
    // Stale bytes could be subnormal, which is slow on some processors.
    for (std::int64_t tile = tiles; tile < form_.padded(tiles); ++tile) transform(tile, 0);
  }

  /// As they are stored, if the output channels are whole vectors there.
  StoredTaps taps_of(const WeightBlock& weights, Byte* spare) const {
    const DType dtype = job_.weight.dtype;
    const auto bytes = [&](int axis) { return job_.weight.strides[axis] * size_of(dtype); };
    if (job_.weight.strides[1] == 1 && weights.outputs.size() % lanes_ == 0 &&
        is_kernel_float(dtype)) {
      return {{weights.address(job_), bytes(3), bytes(4), bytes(2)}, dtype};
    }
    weights.pack(context_, job_, DType::f32, spare);
    const std::int64_t tap_bytes = weights.inputs.size() * panel_ * 4;
    return {{spare, 3 * tap_bytes, tap_bytes, panel_ * 4}, DType::f32};
  }

  /// Of a block with one panel of channels. False if an output is not finite.
  bool transform_outputs(const OutputBlock& block, Byte* sums, Byte* outputs) const {
    const std::int64_t pitch = tiles_in(block.columns) * side;
    const std::int64_t pixel_bytes = panel_ * 4;
    const std::int64_t tiles = tiles_in(block);
    const std::int64_t vectors = divide_up(block.channels.size(), lanes_);
    bool is_finite = true;
    for_each_tile_row(block, [&](std::int64_t tile, std::int64_t image, std::int64_t row) {
      for (std::int64_t column = 0; column < pitch; column += side) {
        is_finite &= form_.transform_outputs(
            sums, tile++, tiles,
            {outputs + column * pixel_bytes, pitch * pixel_bytes, pixel_bytes, lanes_ * 4},
            vectors);
      }
      OutputBlock part = block;
      part.images = {block.images.begin + image, block.images.begin + image + 1};
      part.rows = {block.rows.begin + row, std::min(block.rows.begin + row + side, block.rows.end)};
      finish_block(context_, job_, part, outputs, pitch,
                   block.group * job_.output_channels + block.channels.begin);
    });
    return is_finite;
  }

  WeightBlock weights_from(const OutputBlock& block, std::int64_t output,
                           std::int64_t input) const {
    return {block.group,
            {output, std::min(output + panel_, block.channels.end)},
            {input, std::min(input + form_.inputs(), job_.input_channels)},
            {0, 3},
            {0, 3}};
  }

  bool convolve(const OutputBlock& block, const Prefetcher& prefetcher,
                const Buffers& buffers) const {
    const std::int64_t tiles = tiles_in(block);
    bool is_finite = true;
    for_each_range({0, job_.input_channels}, form_.inputs(), [&](Range inputs) {
      transform_inputs(block, inputs, buffers);
      for_each_range(block.channels, panel_, [&](Range outputs) {
        Byte* const sums =
            buffers.sums + (outputs.begin - block.channels.begin) / panel_ * form_.sum_bytes(tiles);
        const WinogradStep step{
            tiles,          inputs.size(), outputs.size(), inputs.begin > 0, buffers.weights,
            buffers.points, sums};
        const WeightBlock weights = weights_from(block, outputs.begin, inputs.begin);
        const WeightBlock next = outputs.end < block.channels.end
                                     ? weights_from(block, outputs.end, inputs.begin)
                                     : weights_from(block, block.channels.begin, inputs.end);
        LinePrefetch prefetch = prefetcher.during(
            block, weights, next.inputs.size() > 0 ? &next : nullptr, form_.work(step));
        form_.multiply(step, taps_of(weights, buffers.spare), prefetch);
        if (inputs.end < job_.input_channels) return;
        OutputBlock panel = block;
        panel.channels = outputs;
        is_finite &= transform_outputs(panel, sums, buffers.spare);
      });
    });
    return is_finite;
  }

  const ComputeContext& context_;
  const ConvolutionJob& job_;
  std::int64_t lanes_;
  std::int64_t panel_;
  BlockGrid grid_;
  OutputBlock largest_;
  Form form_;
  Band band_;
};

template <class Form>
double cost_of(const ConvolutionJob& job, const OutputBlock& whole) {
  constexpr WinogradCosts costs = Form::costs;
  const std::int64_t tiles = std::max<std::int64_t>(WinogradConvolution<Form>::tiles_in(whole), 4);
  const auto shared_by = [](std::int64_t channels) {
    return costs.tile_transform / static_cast<double>(channels);
  };
  const double per_tile = costs.products + shared_by(job.input_channels) +
                          shared_by(std::min<std::int64_t>(job.output_channels, 128));
  return static_cast<double>(tiles) * per_tile +
         static_cast<double>(divide_up(tiles, Form::max_tiles)) * costs.weight_transform;
}

}  // namespace

bool try_winograd(const ComputeContext& context, const ConvolutionJob& job) {
  const auto is_plain = [](const ConvolutionAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (job.exact || !is_plain(job.height) || !is_plain(job.width)) return false;
  // The choice depends on the job alone, as the result must.
  const OutputBlock whole{0, {0, job.batch}, {0, job.height.outputs}, {0, job.width.outputs}, {}};
  const bool has_pairs = convolves_pairs(context, job);
  const double direct = static_cast<double>(whole.pixels()) * (has_pairs ? 5 : 10) + 40;
  const double in_floats = cost_of<FloatWinograd>(job, whole);
  if (has_pairs && job.output.dtype == DType::bf16 &&
      cost_of<PairWinograd>(job, whole) < std::min(direct, in_floats)) {
    return WinogradConvolution<PairWinograd>(context, job).run();
  }
  return in_floats < direct && WinogradConvolution<FloatWinograd>(context, job).run();
}

}  // namespace tenon::cpu
