#include "tenon/ops/matmul.hpp"

#include <algorithm>
#include <utility>

#include "ops/call.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;
using detail::Operands;
using detail::TensorState;

DType wider(DType one, DType other) { return bits_of(one) > bits_of(other) ? one : other; }

/// A tensor's last axes, as a matrix. A vector has just the one that is summed over.
struct MatrixAxes {
  MatrixAxes(const TensorState& state, bool depth_is_last) : inner(std::min(state.rank(), 2)) {
    const std::size_t last = state.shape.size() - 1;
    const std::size_t depth_axis = depth_is_last || inner == 1 ? last : last - 1;
    depth = state.shape[depth_axis];
    depth_stride = state.strides[depth_axis];
    if (inner == 1) return;
    const std::size_t axis = depth_is_last ? last - 1 : last;
    extent = state.shape[axis];
    stride = state.strides[axis];
  }

  std::size_t inner;
  std::int64_t depth;
  std::int64_t depth_stride;
  std::int64_t extent = 1;
  std::int64_t stride = 0;
};

/// The transpose of a product is that of the transposes, in the other order.
void swap_sides(MatmulJob& job) {
  std::swap(job.rows, job.columns);
  std::swap(job.left, job.right);
  for (Matrices* each : {&job.left, &job.right, &job.bias, &job.output}) {
    std::swap(each->row_stride, each->column_stride);
  }
}

/// The operands are the output, the two sides and the bias.
class MatmulCommand : public detail::OpCommand<MatmulCommand, 4> {
 public:
  MatmulCommand(Operands operands, bool transposes) : OpCommand(operands) {
    const TensorState& output = operands[0]->state();
    const TensorState& a = operands[1]->state();
    const TensorState& b = operands[2]->state();
    const Tensor& bias = *operands[3];
    const MatrixAxes left(a, true);
    const MatrixAxes right(b, transposes);
    const std::size_t rank = output.shape.size() + 2 - left.inner - right.inner;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      batch_.add(output.shape[axis], [&](int operand) {
        return operand == 0   ? output.strides[axis]
               : operand == 1 ? detail::broadcast_stride(a, rank, axis, left.inner)
                              : detail::broadcast_stride(b, rank, axis, right.inner);
      });
    }
    batch_.merge();
    type_ = compute_type_of(wider(a.dtype, b.dtype));
    rows_ = left.extent;
    columns_ = right.extent;
    depth_ = left.depth;
    output_ = {left.inner == 2 ? output.strides[rank] : 0,
               right.inner == 2 ? output.strides.back() : 0};
    left_ = {left.stride, left.depth_stride};
    right_ = {right.depth_stride, right.stride};
    bias_stride_ = bias.defined() ? bias.strides()[0] : 0;
    fold_batch_into_rows();
  }

  MatmulJob job() const {
    MatmulJob job{.context = {},
                  .type = type_,
                  .batch = batch_.shape(),
                  .rows = rows_,
                  .columns = columns_,
                  .depth = depth_,
                  .left = {elements(1, batch_.strides[1]), left_.row, left_.column},
                  .right = {elements(2, batch_.strides[2]), right_.row, right_.column},
                  .bias = {elements(3), 0, bias_stride_},
                  .output = {elements(0, batch_.strides[0]), output_.row, output_.column}};
    constexpr std::int64_t thin = 8;
    if (job.columns == 1 ? job.rows > 1 : job.columns <= thin && job.rows > 4 * thin) {
      swap_sides(job);
    }
    return job;
  }

 private:
  struct Strides {
    std::int64_t row;
    std::int64_t column;
  };

  /// Items that share their weights are more rows of one product.
  void fold_batch_into_rows() {
    const int last = batch_.rank - 1;
    const std::int64_t out_step = batch_.strides[0][last];
    const std::int64_t left_step = batch_.strides[1][last];
    const bool is_even =
        rows_ == 1 || (out_step == rows_ * output_.row && left_step == rows_ * left_.row);
    if (batch_.strides[2][last] != 0 || !is_even) return;
    output_.row = out_step / rows_;
    left_.row = left_step / rows_;
    rows_ *= std::exchange(batch_.extents[last], 1);
    batch_.rank = std::max(last, 1);
  }

  plugin::LoopNest<3> batch_;
  DType type_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t depth_;
  Strides output_{};
  Strides left_{};
  Strides right_{};
  std::int64_t bias_stride_;
};

DType product_dtype(const char* operation, const TensorState& a, const TensorState& b) {
  detail::require_float(operation, a);
  detail::require_float(operation, b);
  if (a.dtype != b.dtype && bits_of(a.dtype) == bits_of(b.dtype)) {
    fail("{}: neither of {} and {} is the narrower; convert one with `to`", operation, a.text(),
         b.text());
  }
  return wider(a.dtype, b.dtype);
}

Shape product_shape(const char* operation, const TensorState& a, const TensorState& b,
                    bool transposes) {
  const auto refuse = [&](const std::string& reason) {
    fail("{}: cannot multiply {} by {}: {}", operation, a.text(), b.text(), reason);
  };
  if (a.rank() == 0 || b.rank() == 0) refuse("a scalar is no matrix");
  const MatrixAxes left(a, true);
  const MatrixAxes right(b, transposes);
  if (left.depth != right.depth) {
    refuse(fmt::format("the axes to sum over have {} and {} elements", left.depth, right.depth));
  }
  Shape shape(std::span(a.shape.data(), a.shape.size() - left.inner));
  if (!detail::try_broadcast(shape, {b.shape.data(), b.shape.size() - right.inner})) {
    refuse("the leading axes do not broadcast");
  }
  if (left.inner == 2) shape.push_back(left.extent);
  if (right.inner == 2) shape.push_back(right.extent);
  return shape;
}

Tensor multiply(const char* operation, const Tensor& left, const Tensor& right, bool transposes,
                const Tensor& bias, const OpOptions& options) {
  const TensorState& a = left.state();
  const TensorState& b = right.state();
  const Tensor* const inputs[] = {&left, &right, &bias};
  const Call call(operation, inputs, options.stream);
  const DType dtype = product_dtype(operation, a, b);
  const Shape shape = product_shape(operation, a, b, transposes);
  Tensor result = call.prepare(options.out, shape, dtype, {.any_layout = true, .any_dtype = true});
  if (a.shape.back() == 0) {
    bias.defined() ? copy(bias.broadcast_to(shape), result) : fill(result, 0);
  } else if (result.state().numel != 0) {
    const Tensor* const operands[] = {&result, &left, &right, &bias};
    call.run<MatmulCommand>(operands, transposes);
  }
  return Call::deliver(std::move(result), options.out);
}

}  // namespace

Tensor matmul(const Tensor& left, const Tensor& right, const OpOptions& options) {
  return multiply("matmul", left, right, false, {}, options);
}

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const OpOptions& options) {
  if (weight.rank() != 2) {
    fail("linear: the weight is {}, and must be [out, in]", weight.state().text());
  }
  if (is_floating(input.dtype()) && bits_of(weight.dtype()) > bits_of(input.dtype())) {
    fail("linear: the weight, {}, is wider than the input, {}; convert one with `to`",
         weight.state().text(), input.state().text());
  }
  if (bias.defined()) {
    detail::require_float("linear", bias.state());
    if (bias.rank() != 1 || bias.shape()[0] != weight.shape()[0]) {
      fail("linear: the bias is {}, and the weight {} needs one of [{}]", bias.state().text(),
           weight.state().text(), weight.shape()[0]);
    }
  }
  return multiply("linear", input, weight, true, bias, options);
}

}  // namespace tenon
