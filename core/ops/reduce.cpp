// The reductions over any axes.
#include "tenon/ops/reduce.hpp"

#include <limits>

#include "ops/axis_set.hpp"
#include "ops/call.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/ops/elementwise.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon {
namespace {

using detail::AxisSet;
using detail::Call;
using detail::fail;
using detail::Operands;
using detail::TensorState;

/// The reduced axes as one, which comes last. Copies if they are not evenly spaced.
Tensor with_one_reduced_axis(const Tensor& input, AxisSet reduced) {
  Shape order;
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    order.insert(reduced.has(axis) ? order.size() : shape.size(), axis);
    if (!reduced.has(axis)) shape.push_back(input.shape()[axis]);
  }
  shape.push_back(-1);
  return input.permute(order).reshape(shape);
}

bool is_arithmetic(Reduction kind) {
  return kind == Reduction::sum || kind == Reduction::mean || kind == Reduction::prod;
}
bool is_position(Reduction kind) { return kind == Reduction::argmin || kind == Reduction::argmax; }

/// The output has the kept axes in order, and perhaps others of extent 1.
class ReduceCommand : public detail::OpCommand<ReduceCommand, 2> {
 public:
  ReduceCommand(Operands operands, Reduction reduction, DType type, AxisSet axes)
      : OpCommand(operands), reduction_(reduction), type_(type) {
    const TensorState& output = operands[0]->state();
    const TensorState& input = operands[1]->state();
    std::size_t written = 0;
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      const std::int64_t extent = input.shape[axis];
      const std::int64_t stride = input.strides[axis];
      if (axes.has(axis)) {
        reduced_.add(extent, [&](int /*operand*/) { return stride; });
      } else if (extent != 1) {
        while (output.shape[written] == 1) ++written;
        kept_.add(extent, [&](int i) { return i == 0 ? stride : output.strides[written]; });
        ++written;
      }
    }
    kept_.sort();
    kept_.merge();
    if (!is_position(reduction)) reduced_.sort();
    reduced_.merge();
    kept_.offsets[0] += reduced_.offsets[0];
  }

  ReduceJob job() const {
    return {.context = {},
            .reduction = reduction_,
            .type = type_,
            .kept = kept_.shape(),
            .reduced = reduced_.shape(),
            .input = kept_.elements(0, elements(1)),
            .reduced_strides = reduced_.strides[0],
            .output = kept_.elements(1, elements(0))};
  }

 private:
  Reduction reduction_;
  DType type_;
  plugin::LoopNest<2> kept_;
  plugin::LoopNest<1> reduced_;
};

struct ProductCommand : ReduceCommand {
  using ReduceCommand::ReduceCommand;

  /// Multiplies one half of each row by the other, until one element is left.
  static void decompose(Operands operands, Reduction /*reduction*/, DType type, AxisSet axes) {
    Tensor rows = with_one_reduced_axis(*operands[1], axes).to(type);
    for (std::int64_t length = rows.size(-1); length > 1; length /= 2) {
      const std::int64_t half = length / 2;
      const Tensor products = rows.slice(-1, 0, half) * rows.slice(-1, half, 2 * half);
      if (length % 2 != 0) products.select(-1, 0) *= rows.select(-1, -1);
      rows = products;
    }
    copy(rows.view(operands[0]->shape()), *operands[0]);
  }
};

Tensor reduce(const char* operation, Reduction reduction, const Tensor& input, const AxisList& list,
              const ReduceOptions& options) {
  const TensorState& in = input.state();
  const Tensor* const inputs[] = {&input};
  const Call call(operation, inputs, options.stream);
  detail::require_computable(operation, in.dtype);
  if (reduction == Reduction::mean) detail::require_float(operation, in);
  const bool accumulates = is_arithmetic(reduction);
  const bool locates = is_position(reduction);

  AxisSet axes(operation, in, list.axes);
  for (std::size_t axis = 0; in.numel == 0 && !accumulates && axis < in.shape.size(); ++axis) {
    if (axes.has(axis) && in.shape[axis] == 0) {
      fail("{}: axis {} of {} has no elements to choose from", operation, axis, in.text());
    }
  }
  const Shape shape = axes.reduced(in.shape, options.keepdim);
  const DType dtype = locates || (accumulates && !is_floating(in.dtype)) ? DType::i64 : in.dtype;
  Tensor result =
      call.prepare(options.out, shape, dtype, {.any_layout = true, .any_dtype = !locates});
  if (locates && options.out.defined() && in.numel != 0) {
    detail::require_positions(operation, options.out.state(), in.numel / result.numel());
  }
  if (in.numel == 0) {
    const float identity = reduction == Reduction::prod ? 1 : 0;
    fill(result, reduction == Reduction::mean ? std::numeric_limits<float>::quiet_NaN() : identity);
    return Call::deliver(std::move(result), options.out);
  }

  Tensor regrouped;
  if (locates && axes.size() > 1) {
    regrouped = with_one_reduced_axis(input, axes);
    axes = AxisSet(std::uint64_t{1} << (regrouped.rank() - 1));
  }
  const DType type = compute_type_of(accumulates ? dtype : in.dtype);
  const Tensor* const operands[] = {&result, regrouped.defined() ? &regrouped : &input};
  reduction == Reduction::prod ? call.run<ProductCommand>(operands, reduction, type, axes)
                               : call.run<ReduceCommand>(operands, reduction, type, axes);
  return Call::deliver(std::move(result), options.out);
}

}  // namespace

Tensor sum(const Tensor& input, const AxisList& axes, const ReduceOptions& options) {
  return reduce("sum", Reduction::sum, input, axes, options);
}
Tensor prod(const Tensor& input, const AxisList& axes, const ReduceOptions& options) {
  return reduce("prod", Reduction::prod, input, axes, options);
}
Tensor mean(const Tensor& input, const AxisList& axes, const ReduceOptions& options) {
  return reduce("mean", Reduction::mean, input, axes, options);
}
Tensor min(const Tensor& input, const AxisList& axes, const ReduceOptions& options) {
  return reduce("min", Reduction::min, input, axes, options);
}
Tensor max(const Tensor& input, const AxisList& axes, const ReduceOptions& options) {
  return reduce("max", Reduction::max, input, axes, options);
}
Tensor argmin(const Tensor& input, const AxisList& axes, const ReduceOptions& options) {
  return reduce("argmin", Reduction::argmin, input, axes, options);
}
Tensor argmax(const Tensor& input, const AxisList& axes, const ReduceOptions& options) {
  return reduce("argmax", Reduction::argmax, input, axes, options);
}

}  // namespace tenon
