#include "ops/convolution_parts.hpp"

#include <algorithm>
#include <vector>

#include "ops/epilogue.hpp"
#include "tenon/copy.hpp"
#include "tenon/ops/matmul.hpp"

namespace tenon::detail {
namespace {

struct Interval {
  std::int64_t size() const { return end - first; }
  Tensor of(const Tensor& tensor, int axis) const { return tensor.slice(axis, first, end); }
  bool operator==(const Interval&) const = default;

  std::int64_t first;
  std::int64_t end;
};

/// Neighbouring taps that are inside the input for the same outputs, so one copy unfolds them.
struct TapRun {
  Interval taps;
  Interval outputs;  ///< Counted from the block's first.
  std::int64_t first_input;
};

/// The runs of the outputs in `block`. Taps that read only padding are in none.
std::vector<TapRun> tap_runs(const ConvolutionAxis& axis, Interval block) {
  std::vector<TapRun> runs;
  for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
    const std::int64_t start = block.first * axis.stride + tap * axis.dilation - axis.padding;
    const auto outputs_before = [&](std::int64_t input) {
      return input <= start ? 0 : std::min((input - start - 1) / axis.stride + 1, block.size());
    };
    const Interval outputs{outputs_before(0), outputs_before(axis.inputs)};
    if (outputs.size() == 0) continue;
    if (!runs.empty() && runs.back().outputs == outputs) {
      ++runs.back().taps.end;
    } else {
      runs.push_back({{tap, tap + 1}, outputs, start + outputs.first * axis.stride});
    }
  }
  return runs;
}

class BlockedConvolution {
 public:
  BlockedConvolution(const ConvolutionTensors& tensors, const ConvolutionRules& rules)
      : in_(tensors),
        rules_(rules),
        type_(compute_type_of(tensors.input.dtype())),
        weight_(tensors.weight.reshape({tensors.weight.size(0), tensors.weight.size(1), -1})),
        bias_(tensors.bias.defined() ? tensors.bias.view({-1, 1, 1}) : Tensor()) {}

  void run() const {
    // On the host a block stays in the cache.
    const Device device = in_.input.device();
    const std::int64_t max_elements = device == Device() ? 1 << 20 : 1 << 24;
    const std::int64_t unfolded = weight_.size(0) * weight_.size(2);
    const std::int64_t channels = in_.output.size(1);
    std::int64_t room = max_elements / (unfolded + channels);
    const auto take = [&](std::int64_t extent) {
      const std::int64_t step = std::clamp<std::int64_t>(room, 1, extent);
      room /= extent;
      return step;
    };
    const std::int64_t columns = take(rules_.width.outputs);
    const std::int64_t rows = take(rules_.height.outputs);
    const std::int64_t images = take(in_.input.size(0));
    const std::int64_t positions = images * rows * columns;
    const Tensor patches = empty_result({positions * unfolded}, in_.input.dtype(), device);
    const Tensor sums = empty_result({positions * channels}, type_, device);

    const auto for_each_block = [&](int axis, std::int64_t step, auto visit) {
      const std::int64_t extent = in_.output.size(axis);
      for (std::int64_t first = 0; first < extent; first += step) {
        visit(Interval{first, std::min(first + step, extent)});
      }
    };
    for_each_block(0, images, [&](Interval batch) {
      for_each_block(2, rows, [&](Interval down) {
        for_each_block(3, columns, [&](Interval across) {
          run_block({batch, down, across}, patches, sums);
        });
      });
    });
  }

 private:
  /// Of the output, with all its channels.
  struct Block {
    Tensor of(const Tensor& tensor) const {
      return tensor.defined() ? columns.of(rows.of(images.of(tensor, 0), 2), 3) : tensor;
    }

    Interval images;
    Interval rows;
    Interval columns;
  };

  static Tensor front_of(const Tensor& buffer, const Shape& shape) {
    return buffer.slice(0, 0, shape.numel()).view(shape);
  }

  /// Fills `patches`, which is [images, channels, vertical taps, horizontal taps, rows, columns].
  void unfold(const Block& block, const Tensor& patches) const {
    const std::vector<TapRun> runs[] = {tap_runs(rules_.height, block.rows),
                                        tap_runs(rules_.width, block.columns)};
    const auto is_whole = [&](int axis) {
      return runs[axis].size() == 1 && runs[axis][0].taps.size() == patches.size(2 + axis) &&
             runs[axis][0].outputs.size() == patches.size(4 + axis);
    };
    if (!is_whole(0) || !is_whole(1)) fill(patches, 0);
    const Tensor images = block.images.of(in_.input, 0);
    for (const TapRun& down : runs[0]) {
      for (const TapRun& across : runs[1]) {
        const Tensor part =
            across.outputs.of(down.outputs.of(across.taps.of(down.taps.of(patches, 2), 3), 4), 5);
        copy(windows(images, part.shape(), down.first_input, across.first_input), part);
      }
    }
  }

  /// The overlapping windows of `images` from `row` and `column` on, with the axes of the patches.
  Tensor windows(const Tensor& images, const Shape& shape, std::int64_t row,
                 std::int64_t column) const {
    const Shape& strides = images.strides();
    // Along an axis of extent 1, the product could overflow.
    const auto step = [&](int axis, std::int64_t inputs) {
      return shape[axis] > 1 ? inputs * strides[2 + axis % 2] : 0;
    };
    View view(images.state(), shape);
    view->strides = {strides[0],
                     strides[1],
                     step(2, rules_.height.dilation),
                     step(3, rules_.width.dilation),
                     step(4, rules_.height.stride),
                     step(5, rules_.width.stride)};
    view->offset += row * strides[2] + column * strides[3];
    view->numel = shape.numel();
    return view.done();
  }

  void run_block(const Block& block, const Tensor& patch_buffer, const Tensor& sum_buffer) const {
    const Tensor output = block.of(in_.output);
    const Tensor patches =
        front_of(patch_buffer, {output.size(0), in_.input.size(1), rules_.height.taps,
                                rules_.width.taps, output.size(2), output.size(3)});
    unfold(block, patches);
    const Tensor sums = front_of(sum_buffer, output.shape());
    const auto grouped = [&](const Tensor& tensor) {
      return tensor.view({output.size(0), weight_.size(0), -1, output.size(2) * output.size(3)});
    };
    matmul(weight_, grouped(patches), {.out = grouped(sums)});
    const Tensor residual = block.of(in_.residual);
    Epilogue{bias_, residual, rules_.activation}.apply(sums, type_, output);
  }

  const ConvolutionTensors& in_;
  const ConvolutionRules& rules_;
  DType type_;
  Tensor weight_;  ///< [groups, output channels, input channels * taps]
  Tensor bias_;
};

}  // namespace

void convolve_by_parts(const ConvolutionTensors& tensors, const ConvolutionRules& rules) {
  BlockedConvolution(tensors, rules).run();
}

}  // namespace tenon::detail
