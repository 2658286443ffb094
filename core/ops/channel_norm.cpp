// `group_norm` and `batch_norm`.
#include <array>

#include "ops/promotion.hpp"
#include "ops/rows.hpp"
#include "ops/spatial.hpp"
#include "tenon/ops.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;
using detail::Operands;

/// The output and the input are [items, channels, pixels], and are row-major or channels-last.
class ChannelNormCommand : public detail::OpCommand<ChannelNormCommand, 6> {
 public:
  enum Operand { output, input, mean, variance, weight, bias };

  ChannelNormCommand(Operands operands, std::int64_t groups, double epsilon)
      : OpCommand(operands),
        shape_(operands[input]->shape()),
        channels_last_(!operands[input]->is_contiguous()),
        groups_(groups),
        epsilon_(epsilon) {}

  ChannelNormJob job() const {
    return {.items = shape_[0],
            .channels = shape_[1],
            .pixels = shape_[2],
            .channels_last = channels_last_,
            .groups = groups_,
            .epsilon = epsilon_,
            .input = elements(input),
            .output = elements(output),
            .mean = elements(mean),
            .variance = elements(variance),
            .weight = elements(weight),
            .bias = elements(bias)};
  }

  static void decompose(Operands operands, std::int64_t groups, double epsilon) {
    const Shape& shape = operands[input]->shape();
    const DType type = compute_type_of(operands[input]->dtype());
    const auto column = [&](int operand) { return operands[operand]->unsqueeze(1); };
    Tensor x = *operands[input];
    Tensor reciprocal;
    if (groups != 0) {
      const Tensor rows = x.to(type).reshape({shape[0], groups, -1});
      x = layer_norm(rows, {rows.size(2)}, {.eps = epsilon}).view(shape);
    } else {
      reciprocal = fuse([&](const Value& each) { return rsqrt(each + epsilon); }, column(variance));
    }
    const auto finish = [&](const Value& each) {
      Value y = groups != 0 ? each : (each.to(type) - column(mean)) * reciprocal;
      if (operands[weight]->defined()) y = y * column(weight);
      return operands[bias]->defined() ? y + column(bias) : y;
    };
    fuse({.out = *operands[output]}, finish, x);
  }

 private:
  Shape shape_;
  bool channels_last_;
  std::int64_t groups_;
  double epsilon_;
};

/// With `groups` of 0, the moments are given.
Tensor channel_norm(const char* operation, const Tensor& input, std::int64_t groups,
                    const Tensor& mean, const Tensor& variance, const NormOptions& options) {
  const Tensor* const inputs[] = {&input, &mean, &variance, &options.weight, &options.bias};
  const Call call(operation, inputs, options.stream);
  const detail::TensorState& in = input.state();
  detail::require_float(operation, in);
  if (in.rank() < 2) {
    fail("{}: the input is {}, and must be [batch, channels, ...]", operation, in.text());
  }
  const std::int64_t channels = in.shape[1];
  if (groups != 0 && channels % groups != 0) {
    fail("{}: the {} channels of {} do not make {} equal groups", operation, channels, in.text(),
         groups);
  }
  std::array<Tensor, 4> rows;
  constexpr const char* names[] = {"mean", "variance", "weight", "bias"};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i] = *detail::affine_row(operation, names[i], *inputs[1 + i], {channels});
    if (rows[i].defined()) rows[i] = rows[i].to(compute_type_of(in.dtype));
  }
  const detail::ChannelOrder order(in, 1);
  Tensor result = order.prepare(call, options.out, in.shape, in.dtype, {.in_place = true});
  if (in.numel == 0) return Call::deliver(std::move(result), options.out);

  const auto with_three_axes = [&](const Tensor& tensor) {
    const Tensor dense = order.arranged(tensor).contiguous();
    return order.is_last() ? dense.view({in.shape[0], -1, channels}).transpose()
                           : dense.view({in.shape[0], channels, -1});
  };
  const Tensor from = with_three_axes(input);
  const Tensor to = with_three_axes(result);
  const auto& [centre, spread, weight, bias] = rows;
  const Tensor* const operands[] = {&to, &from, &centre, &spread, &weight, &bias};
  const double epsilon = options.eps.value_or(1e-5);
  if (detail::is_image_dtype(in.dtype)) {
    call.run<ChannelNormCommand>(operands, groups, epsilon);
  } else {
    ChannelNormCommand::decompose(operands, groups, epsilon);
  }
  return Call::deliver(std::move(result), options.out);
}

}  // namespace

Tensor group_norm(const Tensor& input, std::int64_t num_groups, const NormOptions& options) {
  if (num_groups < 1) fail("group_norm: num_groups is {}, and must be positive", num_groups);
  return channel_norm("group_norm", input, num_groups, {}, {}, options);
}

Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const NormOptions& options) {
  if (!running_mean.defined() || !running_var.defined()) {
    fail("batch_norm: it is for inference, and needs a running mean and variance");
  }
  return channel_norm("batch_norm", input, 0, running_mean, running_var, options);
}

}  // namespace tenon
