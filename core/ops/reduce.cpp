// The reductions over any axes.
#include "tenon/ops/reduce.hpp"

#include <bit>
#include <limits>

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

/// One bit for each axis.
class AxisSet {
 public:
  explicit AxisSet(std::uint64_t bits) : bits_(bits) {}

  AxisSet(const char* operation, const TensorState& input, const Shape& axes) {
    if (axes.empty() && input.rank() > 0) bits_ = rules::low_bits(input.rank());
    for (std::size_t i = 0; i < axes.size(); ++i) {
      input.distinct_axis(operation, axes, i, bits_, input.rank() == 0 ? 1 : 0);
    }
  }

  bool has(std::size_t axis) const { return (bits_ >> axis & 1) != 0; }
  int size() const { return std::popcount(bits_); }

 private:
  std::uint64_t bits_ = 0;
};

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

bool is_sum(Reduction kind) { return kind == Reduction::sum || kind == Reduction::mean; }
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

Tensor reduce(const char* operation, Reduction reduction, const Tensor& input, const AxisList& list,
              const ReduceOptions& options) {
  const TensorState& in = input.state();
  const Tensor* const inputs[] = {&input};
  const Call call(operation, inputs, options.stream);
  detail::require_computable(operation, in.dtype);
  if (reduction == Reduction::mean) detail::require_float(operation, in);
  const bool adds = is_sum(reduction);
  const bool locates = is_position(reduction);

  AxisSet axes(operation, in, list.axes);
  Shape shape;
  for (std::size_t axis = 0; axis < in.shape.size(); ++axis) {
    if (axes.has(axis) && in.shape[axis] == 0 && !adds) {
      fail("{}: axis {} of {} has no elements to choose from", operation, axis, in.text());
    }
    if (!axes.has(axis) || options.keepdim) shape.push_back(axes.has(axis) ? 1 : in.shape[axis]);
  }
  const DType dtype = locates || (adds && !is_floating(in.dtype)) ? DType::i64 : in.dtype;
  Tensor result =
      call.prepare(options.out, shape, dtype, {.any_layout = true, .any_dtype = !locates});
  if (locates && options.out.defined() && in.numel != 0) {
    detail::require_positions(operation, options.out.state(), in.numel / result.numel());
  }
  if (in.numel == 0) {
    fill(result, reduction == Reduction::mean ? std::numeric_limits<float>::quiet_NaN() : 0.0F);
    return Call::deliver(std::move(result), options.out);
  }

  Tensor regrouped;
  if (locates && axes.size() > 1) {
    regrouped = with_one_reduced_axis(input, axes);
    axes = AxisSet(std::uint64_t{1} << (regrouped.rank() - 1));
  }
  const DType type = compute_type_of(adds ? dtype : in.dtype);
  const Tensor* const operands[] = {&result, regrouped.defined() ? &regrouped : &input};
  call.run<ReduceCommand>(operands, reduction, type, axes);
  return Call::deliver(std::move(result), options.out);
}

}  // namespace

Tensor sum(const Tensor& input, const AxisList& axes, const ReduceOptions& options) {
  return reduce("sum", Reduction::sum, input, axes, options);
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
