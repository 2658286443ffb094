#include "tenon/ops/convolution.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "ops/call.hpp"
#include "ops/convolution_parts.hpp"
#include "ops/epilogue.hpp"
#include "ops/spatial.hpp"
#include "support/errors.hpp"
#include "tenon/text.hpp"

namespace tenon {
namespace {

using detail::ConvolutionRules;
using detail::ConvolutionTensors;
using detail::fail;
using detail::Operands;

class ConvolutionCommand : public detail::OpCommand<ConvolutionCommand, 5> {
 public:
  enum Operand { output, input, weight, bias, residual };

  ConvolutionCommand(Operands operands, const ConvolutionRules& rules)
      : OpCommand(operands),
        rules_(rules),
        batch_(operands[input]->size(0)),
        weight_shape_(operands[weight]->shape()) {
    for (int i = 0; i < operand_count; ++i) {
      if (operands[i]->defined()) strides_[i] = operands[i]->strides();
    }
  }

  ConvolutionJob job() const {
    const auto operand = [&](int i) { return elements(i, strides_[i].data()); };
    return {.type = compute_type_of(operand(input).dtype),
            .batch = batch_,
            .groups = weight_shape_[0],
            .input_channels = weight_shape_[2],
            .output_channels = weight_shape_[1],
            .height = rules_.height,
            .width = rules_.width,
            .input = operand(input),
            .weight = operand(weight),
            .bias = operand(bias),
            .residual = operand(residual),
            .output = operand(output),
            .activation = rules_.activation,
            .exact = rules_.exact};
  }

  static void decompose(Operands operands, const ConvolutionRules& rules) {
    detail::convolve_by_parts({*operands[output], *operands[input], *operands[weight],
                               *operands[bias], *operands[residual]},
                              rules);
  }

 private:
  ConvolutionRules rules_;
  std::int64_t batch_;
  Shape weight_shape_;
  std::array<Shape, residual + 1> strides_;
};

/// The outputs of a transposed convolution that are a stride apart use the same taps, so they are
/// an ordinary convolution with those taps in reverse order.
struct Phase {
  /// `whole` has the transposed convolution's numbers.
  Phase(const ConvolutionAxis& whole, std::int64_t first_output) {
    const std::int64_t common = std::gcd(whole.stride, whole.dilation);
    tap_step = whole.stride / common;
    axis = {.inputs = whole.inputs,
            .outputs = (whole.outputs - first_output - 1) / whole.stride + 1,
            .taps = 0,
            .dilation = whole.dilation / common};
    for (std::int64_t tap = 0; tap < std::min(whole.taps, tap_step); ++tap) {
      const std::int64_t reach = first_output + whole.padding - tap * whole.dilation;
      if (reach % whole.stride != 0) continue;
      first_tap = tap;
      axis.taps = (whole.taps - tap - 1) / tap_step + 1;
      axis.padding = (axis.taps - 1) * axis.dilation - reach / whole.stride;
    }
  }

  Tensor taps_of(const Tensor& weight, std::int64_t along) const {
    const std::int64_t end = axis.taps > 0 ? weight.size(along) : 0;
    return weight.slice(along, first_tap, end, tap_step).flip({along});
  }

  ConvolutionAxis axis;
  std::int64_t first_tap = 0;
  std::int64_t tap_step;
};

/// One call of any of the four ops.
class Convolution {
 public:
  template <class Options>
  Convolution(const char* operation, int spatial_axes, const Tensor& input, const Tensor& weight,
              const Tensor& bias, const Options& options)
      : operation_(operation),
        spatial_axes_(spatial_axes),
        is_transposed_(std::is_same_v<Options, ConvTransposeOptions>),
        input_(input),
        weight_(weight),
        epilogue_{bias, options.residual, options.activation},
        out_(options.out),
        groups_(options.groups),
        exact_(options.exact),
        inputs_{&input, &weight, &bias, &options.residual},
        call_(operation, inputs_, options.stream) {
    check_operands();
    shape_ = input.shape();
    shape_[channel_axis()] = is_transposed_ ? weight.size(1) * groups_ : weight.size(0);
    for (int i = 0; i < spatial_axes; ++i) {
      ConvolutionAxis& axis = axes_[2 - spatial_axes + i];
      axis = {.inputs = input.size(i - spatial_axes),
              .taps = weight.size(i - spatial_axes),
              .stride = number("stride", options.stride, i, 1),
              .dilation = number("dilation", options.dilation, i, 1),
              .padding = number("padding", options.padding, i, 0)};
      require_in_range(axis.taps, axis.dilation);
      set_outputs(axis, options, i);
      shape_[channel_axis() + 1 + i] = axis.outputs;
    }
    epilogue_.check(operation, shape_, shape_[channel_axis()]);
  }

  Tensor run() const {
    const bool is_last = detail::ChannelOrder(input_.state(), channel_axis()).is_last() ||
                         detail::ChannelOrder(weight_.state(), 0).is_last() ||
                         detail::ChannelOrder(weight_.state(), 1).is_last();
    Tensor result =
        detail::ChannelOrder(channel_axis(), is_last)
            .prepare(call_, out_, shape_, input_.dtype(), {.any_layout = true, .any_dtype = true});
    if (result.numel() != 0) {
      const Tensor& residual = epilogue_.residual;
      const ConvolutionTensors tensors{
          as_images(result), as_images(input_), grouped_weight(), epilogue_.bias,
          residual.defined() ? as_images(residual.broadcast_to(shape_)) : residual};
      is_transposed_ ? run_phases(tensors) : run_job(tensors, axes_[0], axes_[1]);
    }
    return detail::Call::deliver(std::move(result), out_);
  }

 private:
  /// With this bound, no position of a tap overflows.
  static constexpr std::int64_t max_reach = std::int64_t{1} << 59;

  int channel_axis() const { return input_.rank() - spatial_axes_ - 1; }

  void check_operands() const {
    const detail::TensorState& input = input_.state();
    const detail::TensorState& weight = weight_.state();
    detail::check_weight_dtype(operation_, input, weight);
    const char* const axes = spatial_axes_ == 1 ? "length" : "height, width";
    if (input.rank() != spatial_axes_ + 1 && input.rank() != spatial_axes_ + 2) {
      fail("{}: the input is {}, and must be [batch, channels, {}], with or without the batch",
           operation_, input.text(), axes);
    }
    const char* const channels = is_transposed_ ? "in, out / groups" : "out, in / groups";
    if (weight.rank() != spatial_axes_ + 2 || weight.shape[2] == 0 || weight.shape.back() == 0) {
      fail("{}: the weight is {}, and must be [{}, {}], with a kernel that is not empty",
           operation_, weight.text(), channels, axes);
    }
    if (groups_ < 1 || weight.shape[0] % groups_ != 0) {
      fail("{}: groups is {}, and must be a positive divisor of the first axis of the weight, {}",
           operation_, groups_, weight.text());
    }
    require_in_range(weight.shape[1], groups_);
    const std::int64_t needed = is_transposed_ ? weight.shape[0] : weight.shape[1] * groups_;
    if (input.shape[channel_axis()] != needed) {
      fail("{}: the input, {}, has {} channels, and the weight, {}, needs {} with groups = {}",
           operation_, input.text(), input.shape[channel_axis()], weight.text(), needed, groups_);
    }
  }

  std::int64_t number(const char* name, const PerAxis& given, int axis, std::int64_t min) const {
    return detail::spatial_option(operation_, name, given, axis, spatial_axes_, min);
  }

  void require_in_range(std::int64_t count, std::int64_t step) const {
    if (count <= max_reach / step) return;
    fail("{}: {} by {} is too large", operation_, input_.state().text(), weight_.state().text());
  }

  static std::int64_t span_of(const ConvolutionAxis& axis) {
    return (axis.taps - 1) * axis.dilation + 1;
  }

  void set_outputs(ConvolutionAxis& axis, const ConvOptions& options, int /*position*/) const {
    require_in_range(axis.inputs, 1);
    if (options.padding.is_same) {
      if (axis.stride != 1) {
        fail("{}: \"same\" padding needs a stride of 1, and got {}; give the padding as numbers",
             operation_, to_string(options.stride.values));
      }
      axis.padding = (span_of(axis) - 1) / 2;
      axis.outputs = axis.inputs;
      return;
    }
    const std::int64_t padded = axis.inputs + 2 * axis.padding;
    if (padded < span_of(axis)) {
      fail("{}: the kernel of {} spans {} elements, and an axis of {} has {} with its padding",
           operation_, weight_.state().text(), span_of(axis), input_.state().text(), padded);
    }
    axis.outputs = (padded - span_of(axis)) / axis.stride + 1;
  }

  void set_outputs(ConvolutionAxis& axis, const ConvTransposeOptions& options, int position) const {
    require_in_range(axis.inputs, axis.stride);
    const std::int64_t extra = number("output_padding", options.output_padding, position, 0);
    if (extra >= std::max(axis.stride, axis.dilation)) {
      fail("{}: the output_padding is {}, and must be below the stride, {}, or the dilation, {}",
           operation_, extra, axis.stride, axis.dilation);
    }
    axis.outputs = (axis.inputs - 1) * axis.stride + span_of(axis) + extra - 2 * axis.padding;
    if (axis.outputs < 1) {
      fail("{}: a padding of {} leaves no output of {} by {}", operation_, axis.padding,
           input_.state().text(), weight_.state().text());
    }
  }

  /// With a batch and a height.
  Tensor as_images(Tensor tensor) const {
    if (spatial_axes_ == 1) tensor = tensor.unsqueeze(-2);
    return tensor.rank() == 3 ? tensor.unsqueeze(0) : tensor;
  }

  Tensor grouped_weight() const {
    const Tensor weight = weight_.view(
        {groups_, weight_.size(0) / groups_, weight_.size(1), axes_[0].taps, axes_[1].taps});
    return is_transposed_ ? weight.transpose(1, 2) : weight;
  }

  void run_phases(const ConvolutionTensors& whole) const {
    for (std::int64_t row = 0; row < std::min(axes_[0].stride, axes_[0].outputs); ++row) {
      const Phase down(axes_[0], row);
      for (std::int64_t column = 0; column < std::min(axes_[1].stride, axes_[1].outputs);
           ++column) {
        const Phase across(axes_[1], column);
        const auto outputs_of = [&](const Tensor& tensor) {
          if (!tensor.defined()) return tensor;
          return tensor.slice(2, row, axes_[0].outputs, axes_[0].stride)
              .slice(3, column, axes_[1].outputs, axes_[1].stride);
        };
        run_job({outputs_of(whole.output), whole.input,
                 across.taps_of(down.taps_of(whole.weight, 3), 4), whole.bias,
                 outputs_of(whole.residual)},
                down.axis, across.axis);
      }
    }
  }

  void run_job(const ConvolutionTensors& tensors, const ConvolutionAxis& height,
               const ConvolutionAxis& width) const {
    if (tensors.input.numel() == 0 || tensors.weight.numel() == 0) {
      const Tensor bias = tensors.bias.defined() ? tensors.bias.view({-1, 1, 1}) : Tensor();
      return detail::Epilogue{bias, tensors.residual, epilogue_.activation}.apply_to_zeros(
          compute_type_of(input_.dtype()), tensors.output);
    }
    const Tensor* const operands[] = {&tensors.output, &tensors.input, &tensors.weight,
                                      &tensors.bias, &tensors.residual};
    call_.run<ConvolutionCommand>(operands,
                                  ConvolutionRules{height, width, epilogue_.activation, exact_});
  }

  const char* operation_;
  int spatial_axes_;
  bool is_transposed_;
  const Tensor& input_;
  const Tensor& weight_;
  detail::Epilogue epilogue_;
  const Tensor& out_;
  std::int64_t groups_;
  bool exact_;
  std::array<const Tensor*, 4> inputs_;
  detail::Call call_;
  std::array<ConvolutionAxis, 2> axes_{};
  Shape shape_;  ///< Of the result.
};

}  // namespace

bool ConvPadding::means_same(std::string_view name) {
  if (name != "same" && name != "valid") {
    fail(R"(the padding is {}, and must be "same", "valid" or numbers)", quote(name));
  }
  return name == "same";
}

Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return Convolution("conv1d", 1, input, weight, bias, options).run();
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return Convolution("conv2d", 2, input, weight, bias, options).run();
}

Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return Convolution("conv_transpose1d", 1, input, weight, bias, options).run();
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return Convolution("conv_transpose2d", 2, input, weight, bias, options).run();
}

}  // namespace tenon
