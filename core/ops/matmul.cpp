#include "tenon/ops/matmul.hpp"

#include <algorithm>
#include <utility>

#include "ops/call.hpp"
#include "ops/epilogue.hpp"
#include "ops/matrix_strides.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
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

/// The axes and strides of a product. Its operands are the output, the two sides, the bias and, if
/// it is fused, the residual.
template <bool IsFused>
class ProductLayout {
 public:
  ProductLayout(Operands operands, bool transposes) {
    const TensorState& output = operands[0]->state();
    const TensorState& a = operands[1]->state();
    const TensorState& b = operands[2]->state();
    const Tensor& bias = *operands[3];
    const MatrixAxes left(a, true);
    const MatrixAxes right(b, transposes);
    const std::size_t rank = output.shape.size() + 2 - left.inner - right.inner;
    const auto residual_stride = [&](std::size_t axis) -> std::int64_t {
      if (!IsFused || !operands[4]->defined()) return 0;
      return detail::broadcast_stride(operands[4]->state(), output.shape.size(), axis);
    };
    for (std::size_t axis = 0; axis < rank; ++axis) {
      batch_.add(output.shape[axis], [&](int operand) {
        return operand == 0   ? output.strides[axis]
               : operand == 1 ? detail::broadcast_stride(a, rank, axis, left.inner)
               : operand == 2 ? detail::broadcast_stride(b, rank, axis, right.inner)
                              : residual_stride(axis);
      });
    }
    batch_.merge();
    type_ = compute_type_of(wider(a.dtype, b.dtype));
    rows_ = left.extent;
    columns_ = right.extent;
    depth_ = left.depth;
    output_ = {left.inner == 2 ? output.strides[rank] : 0,
               right.inner == 2 ? output.strides.back() : 0};
    residual_ = {left.inner == 2 ? residual_stride(rank) : 0,
                 right.inner == 2 ? residual_stride(output.shape.size() - 1) : 0};
    left_ = {left.stride, left.depth_stride};
    right_ = {right.depth_stride, right.stride};
    bias_stride_ = bias.defined() ? bias.strides()[0] : 0;
    fold_batch_into_rows();
  }

  /// `elements(operand, strides)` gives an operand's.
  MatmulJob product(auto elements) const {
    MatmulJob job{.context = {},
                  .type = type_,
                  .batch = batch_.shape(),
                  .rows = rows_,
                  .columns = columns_,
                  .depth = depth_,
                  .left = matrices(elements(1, batch_.strides[1]), left_),
                  .right = matrices(elements(2, batch_.strides[2]), right_),
                  .bias = matrices(elements(3, nullptr), {0, bias_stride_}),
                  .output = matrices(elements(0, batch_.strides[0]), output_)};
    if (swaps_sides()) {
      std::swap(job.rows, job.columns);
      std::swap(job.left, job.right);
    }
    return job;
  }

  Matrices residual(auto elements) const {
    return matrices(elements(4, batch_.strides[3]), residual_);
  }

 private:
  /// A thin side goes on the left: the transpose of a product is that of the transposes, in the
  /// other order.
  bool swaps_sides() const {
    constexpr std::int64_t thin = 8;
    return columns_ == 1 ? rows_ > 1 : columns_ <= thin && rows_ > 4 * thin;
  }

  Matrices matrices(const Elements& elements, detail::MatrixStrides strides) const {
    return swaps_sides() ? Matrices{elements, strides.column, strides.row}
                         : Matrices{elements, strides.row, strides.column};
  }

  /// Items that share their weights are more rows of one product.
  void fold_batch_into_rows() {
    const int last = batch_.rank - 1;
    const auto step = [&](int operand) {
      return IsFused || operand < 3 ? batch_.strides[operand][last] : 0;
    };
    const bool is_even =
        rows_ == 1 || (step(0) == rows_ * output_.row && step(1) == rows_ * left_.row &&
                       step(3) == rows_ * residual_.row);
    if (step(2) != 0 || !is_even) return;
    output_.row = step(0) / rows_;
    left_.row = step(1) / rows_;
    residual_.row = step(3) / rows_;
    rows_ *= std::exchange(batch_.extents[last], 1);
    batch_.rank = std::max(last, 1);
  }

  plugin::LoopNest<IsFused ? 4 : 3> batch_;
  DType type_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t depth_;
  detail::MatrixStrides output_{};
  detail::MatrixStrides left_{};
  detail::MatrixStrides right_{};
  detail::MatrixStrides residual_{};
  std::int64_t bias_stride_;
};

class MatmulCommand : public detail::OpCommand<MatmulCommand, 4> {
 public:
  MatmulCommand(Operands operands, bool transposes)
      : OpCommand(operands), layout_(operands, transposes) {}

  MatmulJob job() const {
    return layout_.product([this](auto... operand) { return elements(operand...); });
  }

 private:
  ProductLayout<false> layout_;
};

class FusedMatmulCommand : public detail::OpCommand<FusedMatmulCommand, 5> {
 public:
  FusedMatmulCommand(Operands operands, bool transposes, Activation activation)
      : OpCommand(operands), layout_(operands, transposes), activation_(activation) {}

  FusedMatmulJob job() const {
    const auto elements_of = [this](auto... operand) { return elements(operand...); };
    return {.product = layout_.product(elements_of),
            .residual = layout_.residual(elements_of),
            .activation = activation_};
  }

  static void decompose(Operands operands, bool transposes, Activation activation) {
    const Tensor& output = *operands[0];
    const Tensor& right = *operands[2];
    const DType type = compute_type_of(wider(operands[1]->dtype(), right.dtype()));
    const Tensor sums = output.dtype() == type
                            ? output
                            : detail::empty_result(output.shape(), type, output.device());
    matmul(*operands[1], transposes ? right.transpose() : right,
           {.bias = *operands[3], .out = sums});
    detail::Epilogue{{}, *operands[4], activation}.apply(sums, type, output);
  }

 private:
  ProductLayout<true> layout_;
  Activation activation_;
};

DType product_dtype(const char* operation, const TensorState& a, const TensorState& b) {
  const bool left_is_narrower = bits_of(a.dtype) < bits_of(b.dtype);
  detail::check_weight_dtype(operation, left_is_narrower ? b : a, left_is_narrower ? a : b);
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
    refuse(fmt::format("the axes to sum over have {} and {} elements{}", left.depth, right.depth,
                       transposes ? "; the weight is [out, in]" : ""));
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
                const detail::Epilogue& epilogue, const Tensor& out, const Stream& stream) {
  const TensorState& a = left.state();
  const TensorState& b = right.state();
  const Tensor* const inputs[] = {&left, &right, &epilogue.bias, &epilogue.residual};
  const Call call(operation, inputs, stream);
  const DType dtype = product_dtype(operation, a, b);
  const Shape shape = product_shape(operation, a, b, transposes);
  const bool is_fused = epilogue.residual.defined() || epilogue.activation != Activation::none;
  if (is_fused || epilogue.bias.defined()) {
    if (epilogue.bias.defined() && b.rank() == 1) {
      fail("{}: a bias needs a matrix on the right, and that is {}", operation, b.text());
    }
    epilogue.check(operation, shape, shape.empty() ? 1 : shape.back());
  }
  Tensor result = call.prepare(out, shape, dtype, {.any_layout = true, .any_dtype = true});
  if (a.shape.back() == 0) {
    epilogue.apply_to_zeros(compute_type_of(dtype), result);
  } else if (result.state().numel != 0) {
    const Tensor* const operands[] = {&result, &left, &right, &epilogue.bias, &epilogue.residual};
    is_fused ? call.run<FusedMatmulCommand>(operands, transposes, epilogue.activation)
             : call.run<MatmulCommand>(Operands(operands).first(4), transposes);
  }
  return Call::deliver(std::move(result), out);
}

}  // namespace

Tensor matmul(const Tensor& left, const Tensor& right, const MatmulOptions& options) {
  return multiply("matmul", left, right, false,
                  {options.bias, options.residual, options.activation}, options.out,
                  options.stream);
}

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const LinearOptions& options) {
  if (weight.rank() != 2) {
    fail("linear: the weight is {}, and must be [out, in]", weight.state().text());
  }
  detail::check_weight_dtype("linear", input.state(), weight.state());
  return multiply("linear", input, weight, true, {bias, options.residual, options.activation},
                  options.out, options.stream);
}

}  // namespace tenon
