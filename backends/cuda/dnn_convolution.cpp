// Convolution by cuDNN, with its residual and its bias.
#include <algorithm>
#include <limits>
#include <optional>
#include <tuple>
#include <utility>

#include "dnn.hpp"
#include "dnn_routes.hpp"

namespace tenon::cuda {
namespace {

using AxisOrder = std::array<int, 4>;
constexpr AxisOrder channels_first = {0, 1, 2, 3};
constexpr AxisOrder channels_last = {0, 2, 3, 1};

constexpr std::int64_t max_int = std::numeric_limits<std::int32_t>::max();

/// After the last input. cuDNN derives the outputs from it, and is fastest if both ends agree.
std::optional<std::int64_t> end_padding(const ConvolutionAxis& axis) {
  if (axis.padding < 0 || std::max({axis.padding, axis.stride, axis.dilation}) > max_int) {
    return std::nullopt;
  }
  const std::int64_t least = (axis.outputs - 1) * axis.stride + (axis.taps - 1) * axis.dilation +
                             1 - axis.inputs - axis.padding;
  const std::int64_t padding = std::clamp(axis.padding, least, least + axis.stride - 1);
  return padding >= 0 && padding <= max_int ? std::optional(padding) : std::nullopt;
}

/// If it lies in that order with no gaps.
std::optional<DnnOperand> as_packed(const Elements& elements, const std::int64_t* strides,
                                    const DnnAxes& extents, const AxisOrder& order) {
  const cudnnDataType_t type = elements.dtype == DType::f16    ? CUDNN_DATA_HALF
                               : elements.dtype == DType::bf16 ? CUDNN_DATA_BFLOAT16
                                                               : CUDNN_DATA_FLOAT;
  double count = 1;
  for (const std::int64_t extent : extents) count *= static_cast<double>(extent);
  if (count > max_int) return std::nullopt;
  const DnnOperand operand{type, extents, packed_strides(extents, order), address_of(elements)};
  for (int axis = 0; axis < 4; ++axis) {
    if (extents[axis] > 1 && strides[axis] != operand.strides[axis]) return std::nullopt;
  }
  return operand.is_aligned() ? std::optional(operand) : std::nullopt;
}

/// The input, the weight, the output and then what is added; or none.
std::vector<DnnOperand> images_of(const ConvolutionJob& job, const AxisOrder& order) {
  const auto& [height, width] = std::tie(job.height, job.width);
  const DnnAxes outputs = {job.batch, job.output_channels, height.outputs, width.outputs};
  std::vector<DnnOperand> operands;
  const auto add = [&](const Elements& elements, const std::int64_t* strides,
                       const DnnAxes& extents) {
    if (elements.memory == nullptr) return true;
    std::optional<DnnOperand> operand = as_packed(elements, strides, extents, order);
    // A checkpoint's weights stay in PyTorch's order, whichever the images have.
    if (!operand && &elements == &job.weight)
      operand = as_packed(elements, strides, extents, channels_first);
    if (operand) operands.push_back(*operand);
    return operand && elements.dtype == job.input.dtype;
  };
  const DnnAxes bias_strides = {0, job.bias.memory != nullptr ? job.bias.strides[0] : 0, 0, 0};
  const bool fits = add(job.input, job.input.strides,
                        {job.batch, job.input_channels, height.inputs, width.inputs}) &&
                    add(job.weight, job.weight.strides + 1,
                        {job.output_channels, job.input_channels, height.taps, width.taps}) &&
                    add(job.output, job.output.strides, outputs) &&
                    add(job.residual, job.residual.strides, outputs) &&
                    add(job.bias, bias_strides.data(), {1, job.output_channels, 1, 1});
  return fits ? operands : std::vector<DnnOperand>();
}

/// `settings` has the strides, the dilations and the paddings at each end, for both axes.
void build_convolution(DnnGraph& graph, const std::vector<std::int64_t>& settings,
                       std::size_t operands) {
  const auto pair = [&](std::size_t first) {
    return std::vector{settings[first], settings[first + 1]};
  };
  const DnnDescriptor convolution =
      graph.api().make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
                       {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT},
                        {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION},
                        {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::int64_t{2}},
                        {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, pair(0)},
                        {CUDNN_ATTR_CONVOLUTION_DILATIONS, pair(2)},
                        {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, pair(4)},
                        {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, pair(6)}});
  const DnnGraph::Tensor& result = graph.operand(2);
  const auto target = [&](std::size_t next) {
    return next == operands ? result : graph.like(result);
  };
  DnnGraph::Tensor sum = target(3);
  graph.add(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
            {{CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, convolution},
             {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, graph.operand(0).descriptor},
             {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, graph.operand(1).descriptor},
             {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, sum.descriptor},
             {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1.0F},
             {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0.0F}});
  for (std::size_t term = 3; term < operands; ++term) {
    sum = graph.pointwise(CUDNN_POINTWISE_ADD, {sum, graph.operand(term)}, target(term + 1));
  }
}

}  // namespace

// With groups, an engine may pad the weights with zeros, which would carry NaN between them.
bool try_dnn_convolution(const DnnSource& source, const Steps& steps, const ConvolutionJob& job) {
  const DType dtype = job.input.dtype;
  const bool has_relu = job.activation == Activation::relu;
  const auto bottom = end_padding(job.height);
  const auto right = end_padding(job.width);
  gpu::Launcher launcher(steps.kernels, job.context);
  if ((dtype != DType::f16 && dtype != DType::bf16 && dtype != DType::f32) ||
      job.type != DType::f32 || job.groups != 1 || !bottom || !right ||
      (job.activation != Activation::none && !has_relu) || !launcher.can_run(DType::f32, {})) {
    return false;
  }
  std::vector<DnnOperand> operands = images_of(job, channels_last);
  if (operands.empty()) operands = images_of(job, channels_first);
  Dnn* const dnn = operands.empty() ? nullptr : source();
  if (dnn == nullptr) return false;

  const std::size_t count = operands.size();
  const std::vector settings = {job.height.stride,
                                job.width.stride,
                                job.height.dilation,
                                job.width.dilation,
                                job.height.padding,
                                job.width.padding,
                                *bottom,
                                *right};
  if (!dnn->try_run(launcher,
                    {"convolution", std::move(operands), settings, false,
                     [&](DnnGraph& graph) { build_convolution(graph, settings, count); }})) {
    return false;
  }
  if (has_relu) {
    apply_relu(steps, job.context, job.output,
               job.batch * job.output_channels * job.height.outputs * job.width.outputs);
  }
  return true;
}

}  // namespace tenon::cuda
