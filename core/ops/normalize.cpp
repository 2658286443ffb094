// Softmax and the norms.
#include "tenon/ops/normalize.hpp"

#include <cmath>

#include "ops/promotion.hpp"
#include "ops/rows.hpp"
#include "support/errors.hpp"
#include "tenon/ops.hpp"

namespace tenon {
namespace {

using detail::affine_row;
using detail::Call;
using detail::fail;
using detail::MaybeOwned;
using detail::Operands;
using detail::row_dtype_of;
using detail::RowInput;
using detail::RowLayout;
using detail::RowsCommand;
using detail::TensorState;

// These take rows [count, length] of a compute type.
Tensor log_softmax_by_parts(const Tensor& x) {
  const ReduceOptions each_row{.keepdim = true};
  const Tensor shifted = x - max(x, 1, each_row);
  // The greatest values are counted apart, so that their 1 does not absorb small terms.
  const Tensor rest =
      fuse([](const Value& each) { return where(each == 0, 0, exp(each)); }, shifted);
  return shifted - log1p(sum(rest, 1, each_row) + (sum(shifted == 0, 1, each_row) - 1));
}

Tensor softmax_by_parts(const Tensor& x) {
  const Tensor powers = fuse([](const Value& each, const Value& top) { return exp(each - top); }, x,
                             max(x, 1, {.keepdim = true}));
  return powers / sum(powers, 1, {.keepdim = true});
}

/// Subtracting a pivot near the mean keeps a common offset out of the sums, and dividing by the
/// largest magnitude keeps the squares in range.
Tensor norm_by_parts(Tensor x, bool centres, double epsilon) {
  const ReduceOptions each_row{.keepdim = true};
  double root_epsilon = std::sqrt(epsilon);
  if (centres) {  // Halved, so that no difference overflows.
    const Tensor first = x.slice(1, 0, 1) * 0.5;
    const auto minus = [&](const Tensor& pivot) {
      return fuse([](const Value& each, const Value& by) { return each * 0.5 - by; }, x, pivot);
    };
    x = minus(first + sum(minus(first) / x.shape()[1], 1, each_row));
    root_epsilon /= 2;
  }
  const Tensor unit = clamp(max(abs(x), 1, each_row), root_epsilon, limits_of(x.dtype()).max);
  x = x / unit;
  if (centres) x -= mean(x, 1, each_row);
  const Tensor deviation =
      fuse([&](const Value& square,
               const Value& by) { return sqrt(square + pow(root_epsilon / by, 2)); },
           mean(x * x, 1, each_row), unit);
  return x / deviation;
}

/// The operands are the output, the rows, the weight and the bias.
class NormalizeCommand : public RowsCommand<NormalizeCommand, 4> {
 public:
  NormalizeCommand(Operands operands, RowLayout layout, Normalization normalization, double epsilon)
      : RowsCommand(operands, layout), normalization_(normalization), epsilon_(epsilon) {}

  NormalizeJob job() const {
    static constexpr std::int64_t no_gaps = 1;
    return {.context = {},
            .normalization = normalization_,
            .rows = rows(),
            .weight = elements(2, &no_gaps),
            .bias = elements(3, &no_gaps),
            .epsilon = epsilon_};
  }

  static void decompose(Operands operands, RowLayout layout, Normalization normalization,
                        double epsilon) {
    const Shape shape{operands[1]->numel() / layout.length, layout.length};
    const DType type = compute_type_of(operands[1]->dtype());
    const Tensor x = operands[1]->reshape(shape).to(type);
    const auto row = [&](int operand) { return operands[operand]->view({-1}).to(type); };
    Tensor y;
    switch (normalization) {
      case Normalization::softmax: y = softmax_by_parts(x); break;
      case Normalization::log_softmax: y = log_softmax_by_parts(x); break;
      case Normalization::layer_norm: y = norm_by_parts(x, true, epsilon); break;
      case Normalization::rms_norm: y = norm_by_parts(x, false, epsilon); break;
    }
    if (operands[2]->defined()) y *= row(2);
    if (operands[3]->defined()) y += row(3);
    copy(y, operands[0]->view(shape));
  }

 private:
  Normalization normalization_;
  double epsilon_;
};

/// A row is `axis`, or else the last axes, which are `row_shape`.
Tensor normalize(const char* operation, Normalization normalization, const Tensor& input,
                 std::optional<std::int64_t> axis, const Shape& row_shape,
                 const NormOptions& options) {
  const TensorState& in = input.state();
  const Tensor* const inputs[] = {&input, &options.weight, &options.bias};
  const Call call(operation, inputs, options.stream);
  detail::require_float(operation, in);
  const int axes = axis ? 1 : static_cast<int>(row_shape.size());
  if (!axis && (axes == 0 || axes > in.rank() ||
                !std::equal(row_shape.begin(), row_shape.end(), in.shape.end() - axes))) {
    fail("{}: {} does not end with the axes {}", operation, in.text(), to_string(row_shape));
  }
  const int along = axis ? static_cast<int>(detail::op_axis(operation, in, *axis)) : in.rank();
  const MaybeOwned weight = affine_row(operation, "weight", options.weight, row_shape);
  const MaybeOwned bias = affine_row(operation, "bias", options.bias, row_shape);
  Tensor result = call.prepare(options.out, in.shape, in.dtype);
  if (in.numel == 0) return Call::deliver(std::move(result), options.out);

  const double epsilon = options.eps.value_or(normalization == Normalization::layer_norm ? 1e-5
                                              : in.dtype == DType::f64                   ? 0x1p-52
                                                                                         : 0x1p-23);
  const DType dtype = row_dtype_of(in.dtype);
  const RowInput rows(input, dtype, along, axes);
  const MaybeOwned output = rows.output_for(result, dtype);
  const Tensor* const operands[] = {output.get(), &rows.tensor(), weight.get(), bias.get()};
  call.run<NormalizeCommand>(operands, rows.layout(), normalization, epsilon);
  rows.finish(*output, result);
  return Call::deliver(std::move(result), options.out);
}

}  // namespace

Tensor softmax(const Tensor& input, std::int64_t axis, const OpOptions& options) {
  return normalize("softmax", Normalization::softmax, input, axis, {},
                   {.out = options.out, .stream = options.stream});
}

Tensor log_softmax(const Tensor& input, std::int64_t axis, const OpOptions& options) {
  return normalize("log_softmax", Normalization::log_softmax, input, axis, {},
                   {.out = options.out, .stream = options.stream});
}

Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const NormOptions& options) {
  return normalize("layer_norm", Normalization::layer_norm, input, {}, normalized_shape, options);
}

Tensor rms_norm(const Tensor& input, const Shape& normalized_shape, const NormOptions& options) {
  return normalize("rms_norm", Normalization::rms_norm, input, {}, normalized_shape, options);
}

}  // namespace tenon
