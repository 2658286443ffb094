// Lowers the quantised ops to the jobs of plugin/quantized.hpp, which take only some dtypes and
// layouts.
#include <algorithm>
#include <utility>

#include "ops/call.hpp"
#include "ops/indices.hpp"
#include "ops/promotion.hpp"
#include "quantized/checks.hpp"
#include "quantized/decomposition.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/ops/index.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;
using detail::OpCommand;
using detail::Operands;
using detail::TensorState;

constexpr bool is_job_dtype(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16;
}

/// Whether its rows have no gaps, and `axes` strides reach them all.
bool has_job_layout(const TensorState& tensor, int axes) {
  return tensor.contiguous || (tensor.rank() <= axes + 1 && tensor.strides.back() == 1);
}

/// `tensor`, or a copy of it that a job can read.
Tensor job_operand(const Tensor& tensor, int axes) {
  if (!tensor.defined()) return tensor;
  if (!is_job_dtype(tensor.dtype())) return tensor.to(DType::f32);
  return has_job_layout(tensor.state(), axes) ? tensor : tensor.contiguous();
}

/// Of the axis before the last `inner`, or 0 if that is broadcast.
std::int64_t stride_before(const TensorState& tensor, std::size_t inner) {
  return tensor.shape.size() > inner ? detail::broadcast_stride(tensor, tensor.shape.size(),
                                                                tensor.shape.size() - 1 - inner)
                                     : 0;
}

std::int64_t row_stride_of(const TensorState& tensor) {
  return tensor.contiguous ? tensor.shape.back() : stride_before(tensor, 1);
}

QuantizedMatrix matrix_of(QuantFormat format, const TensorState& bytes) {
  return {.format = format,
          .memory = bytes.storage->handle,
          .offset = bytes.offset,
          .row_stride = row_stride_of(bytes),
          .rows = bytes.shape[bytes.shape.size() - 2],
          .columns = bytes.shape.back() / block_bytes_of(format) * block_elements_of(format)};
}

/// Its operands are the output, the input, the weight's bytes and the bias.
class LinearCommand : public OpCommand<LinearCommand, 4> {
 public:
  LinearCommand(Operands operands, QuantFormat format, bool exact)
      : OpCommand(operands), exact_(exact), weight_(matrix_of(format, operands[2]->state())) {
    const TensorState& output = operands[0]->state();
    const TensorState& input = operands[1]->state();
    const TensorState& bytes = operands[2]->state();
    experts_ = bytes.rank() == 3 ? bytes.shape[0] : 1;
    rows_ = output.numel / (experts_ * weight_.rows);
    input_strides_[1] = row_stride_of(input);
    output_strides_[1] = row_stride_of(output);
    if (experts_ == 1) return;
    expert_stride_ = bytes.strides[0];
    input_strides_[0] = stride_before(input, 2);
    output_strides_[0] = output.strides[0];
    if (operands[3]->defined()) bias_stride_ = stride_before(operands[3]->state(), 1);
  }

  QuantizedLinearJob job() const {
    return {.exact = exact_,
            .experts = experts_,
            .rows = rows_,
            .weight = weight_,
            .expert_stride = expert_stride_,
            .input = elements(1, input_strides_),
            .bias = elements(3, &bias_stride_),
            .output = elements(0, output_strides_)};
  }

  static void decompose(Operands operands, QuantFormat format, bool /*exact*/) {
    detail::linear_by_slabs(*operands[1], {format, *operands[2]}, *operands[3], *operands[0]);
  }

 private:
  bool exact_;
  QuantizedMatrix weight_;
  std::int64_t experts_ = 1;
  std::int64_t rows_ = 0;
  std::int64_t expert_stride_ = 0;
  std::int64_t bias_stride_ = 0;
  std::int64_t input_strides_[2] = {};
  std::int64_t output_strides_[2] = {};
};

/// Its operands are the output, a matrix of bytes and the indices.
class DequantizeCommand : public OpCommand<DequantizeCommand, 3> {
 public:
  static constexpr bool checks_indices = true;

  DequantizeCommand(Operands operands, QuantFormat format)
      : OpCommand(operands),
        input_(matrix_of(format, operands[1]->state())),
        rows_(operands[0]->numel() / input_.columns) {}

  DequantizeJob job() const {
    return {.input = input_, .rows = rows_, .indices = elements(2), .output = elements(0)};
  }

  static void decompose(Operands operands, QuantFormat format) {
    detail::dequantize_by_slabs({format, *operands[1]}, *operands[2], *operands[0]);
  }

 private:
  QuantizedMatrix input_;
  std::int64_t rows_;
};

/// Its operands are the bytes and the input, both matrices.
class QuantizeCommand : public OpCommand<QuantizeCommand, 2> {
 public:
  QuantizeCommand(Operands operands, QuantFormat format)
      : OpCommand(operands),
        output_(matrix_of(format, operands[0]->state())),
        row_stride_(row_stride_of(operands[1]->state())) {}

  QuantizeJob job() const { return {.input = elements(1, &row_stride_), .output = output_}; }

 private:
  QuantizedMatrix output_;
  std::int64_t row_stride_;
};

/// A view if strides allow it. `tensor` is not empty.
Tensor as_matrix(const Tensor& tensor) {
  return tensor.rank() == 2 ? tensor : tensor.reshape({-1, tensor.shape().back()});
}

/// The rows of `input` at `indices`, or all of them, as a tensor of `shape`.
Tensor decode_rows(const char* operation, const Call& call, const QuantizedTensor& input,
                   const Tensor& indices, const Shape& shape, DType dtype, const Tensor& out) {
  if (!is_known(dtype) || !is_floating(dtype)) {
    fail("{}: {} decodes to floats, and not to {}", operation, to_string(input),
         is_known(dtype) ? name_of(dtype) : "an unknown dtype");
  }
  const bool fits_out = out.defined() && dtype == DType::f32 && is_job_dtype(out.dtype());
  Tensor result = call.prepare(out, shape, dtype, {.any_dtype = fits_out});
  if (result.numel() != 0) {
    const Tensor values =
        is_job_dtype(result.dtype()) ? result : empty(shape, DType::f32, call.device());
    const Tensor bytes = as_matrix(input.bytes());
    const Tensor* const operands[] = {&values, &bytes, &indices};
    call.run<DequantizeCommand>(operands, input.format());
    if (values.dtype() != result.dtype()) copy(values, result);
  }
  return Call::deliver(std::move(result), out);
}

/// Checks the operands of `linear`.
Shape linear_shape(const TensorState& input, const QuantizedTensor& weight, const Tensor& bias) {
  const auto refuse = [&](const std::string& reason) {
    fail("linear: cannot multiply {} by {}: {}", input.text(), to_string(weight), reason);
  };
  detail::require_float("linear", input);
  if (weight.rank() != 2 && weight.rank() != 3) {
    refuse("the weight must be [out, in] or [experts, out, in]");
  }
  if (input.rank() == 0) refuse("a scalar is no matrix");
  if (input.shape.back() != weight.size(-1)) {
    refuse(fmt::format("the axes to sum over have {} and {} elements", input.shape.back(),
                       weight.size(-1)));
  }
  const Shape& stored = weight.bytes().shape();
  const Shape outputs(std::span(stored.data(), stored.size() - 1));
  if (bias.defined()) {
    detail::require_float("linear", bias.state());
    if (bias.shape() != outputs && bias.shape() != Shape{outputs.back()}) {
      fail("linear: the bias is {}, and the weight {} needs one of {}", bias.state().text(),
           to_string(weight), to_string(outputs));
    }
  }
  Shape shape = input.shape;
  shape[shape.size() - 1] = outputs.back();
  if (weight.rank() == 2) return shape;
  if (input.rank() > 3 || (input.rank() == 3 && shape[0] != 1 && shape[0] != outputs[0])) {
    refuse("the input must broadcast to [experts, rows, in]");
  }
  if (input.rank() == 3) shape.erase(0);
  shape.insert(0, outputs[0]);
  return shape;
}

}  // namespace

Tensor QuantizedTensor::dequantize(DType dtype, const OpOptions& options) const {
  const Tensor* const inputs[] = {&bytes_};
  const Call call("dequantize", inputs, options.stream);
  return decode_rows("dequantize", call, *this, {}, shape(), dtype, options.out);
}

Tensor index_select(const QuantizedTensor& input, std::int64_t axis, const Tensor& indices,
                    const QuantizedSelectOptions& options) {
  const char* const operation = "index_select";
  const Tensor* const inputs[] = {&input.bytes(), &indices};
  const Call call(operation, inputs, options.stream);
  const int along = detail::leading_axis_of(operation, input, axis);
  detail::check_indices(operation, input.bytes().state(), along, indices.state());
  const Shape shape = detail::selected_shape(input.shape(), along, indices.shape());
  if (input.rank() == 2) {
    return decode_rows(operation, call, input, indices.contiguous(), shape, options.dtype,
                       options.out);
  }
  const QuantizedTensor picked(input.format(), index_select(input.bytes(), along, indices));
  return decode_rows(operation, call, picked, {}, shape, options.dtype, options.out);
}

QuantizedTensor quantize(const Tensor& input, QuantFormat format, const Stream& stream) {
  const TensorState& values = input.state();
  const Tensor* const inputs[] = {&input};
  const Call call("quantize", inputs, stream);
  detail::require_known("quantize", format);
  if (!is_floating(values.dtype)) {
    fail("quantize: {} is not of floats; convert it with `to`", values.text());
  }
  if (values.rank() == 0 || values.shape.back() % block_elements_of(format) != 0) {
    fail("quantize: {} needs rows that are a multiple of {} elements, and the input is {}",
         name_of(format), block_elements_of(format), values.text());
  }
  Shape shape = values.shape;
  shape[shape.size() - 1] = row_bytes_of(format, shape.back());
  Tensor bytes = empty(shape, DType::u8, call.device());
  if (values.numel != 0) {
    const Tensor output = as_matrix(bytes);
    const Tensor rows = job_operand(as_matrix(input), 1);
    const Tensor* const operands[] = {&output, &rows};
    call.run<QuantizeCommand>(operands, format);
  }
  return {format, std::move(bytes)};
}

Tensor linear(const Tensor& input, const QuantizedTensor& weight, const Tensor& bias,
              const QuantizedLinearOptions& options) {
  const Tensor* const inputs[] = {&input, &weight.bytes(), &bias};
  const Call call("linear", inputs, options.stream);
  const Shape shape = linear_shape(input.state(), weight, bias);
  const Tensor& out = options.out;
  const int axes = weight.rank() - 1;
  Tensor result = call.prepare(out, shape, input.dtype(),
                               {.any_layout = out.defined() && has_job_layout(out.state(), axes),
                                .any_dtype = out.defined() && is_job_dtype(out.dtype())});
  if (result.numel() == 0) return Call::deliver(std::move(result), out);
  if (is_job_dtype(input.dtype()) && input.numel() != 0) {
    const Tensor rows = job_operand(input, axes);
    const Tensor offsets = job_operand(bias, 1);
    const Tensor* const operands[] = {&result, &rows, &weight.bytes(), &offsets};
    call.run<LinearCommand>(operands, weight.format(), options.exact);
  } else {
    detail::linear_by_slabs(input, weight, bias, result);
  }
  return Call::deliver(std::move(result), out);
}

}  // namespace tenon
