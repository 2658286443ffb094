#include <cmath>

#include "ops/attention_parts.hpp"
#include "ops/call.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon {
namespace {

using detail::Operands;
using detail::TensorState;

class RopeCommand : public detail::OpCommand<RopeCommand, 4> {
 public:
  enum Operand { output, input, positions, frequencies };

  RopeCommand(Operands operands, double base, bool interleaved)
      : OpCommand(operands), base_(base), interleaved_(interleaved) {
    const Shape& shape = operands[output]->shape();
    const std::size_t last = shape.size() - 1;
    const TensorState& at = operands[positions]->state();
    for (const bool shares_position : {false, true}) {
      for (std::size_t axis = 0; axis < last; ++axis) {
        const std::int64_t step = detail::broadcast_stride(at, last, axis);
        if ((step == 0) != shares_position) continue;
        nest_.add(shape[axis], [&](int i) {
          return i == positions ? step : operands[i]->state().strides[axis];
        });
      }
    }
    nest_.merge();
    nest_.append(shape[last],
                 [&](int i) { return i == positions ? 0 : operands[i]->state().strides[last]; });
    if (operands[frequencies]->defined()) frequency_stride_ = operands[frequencies]->strides()[0];
  }

  RopeJob job() const {
    return {.shape = nest_.shape(),
            .interleaved = interleaved_,
            .input = elements(input, nest_.strides[input]),
            .positions = elements(positions, nest_.strides[positions]),
            .frequencies = elements(frequencies, &frequency_stride_),
            .base = base_,
            .output = elements(output, nest_.strides[output])};
  }

  static void decompose(Operands operands, double base, bool interleaved) {
    detail::rope_by_parts(*operands[output], *operands[input], *operands[positions],
                          *operands[frequencies], base, interleaved);
  }

 private:
  double base_;
  bool interleaved_;
  std::int64_t frequency_stride_ = 0;
  plugin::LoopNest<positions + 1> nest_;
};

void check_rope(const TensorState& input, const TensorState& positions,
                const RopeOptions& options) {
  detail::require_float("rope", input);
  detail::require_computable("rope", positions.dtype);
  if (input.rank() == 0 || input.shape.back() % 2 != 0) {
    detail::fail("rope: the last axis of {} is not made of pairs", input.text());
  }
  const Shape outer(std::span(input.shape.data(), input.shape.size() - 1));
  Shape shape = outer;
  if (!detail::try_broadcast(shape, positions.shape) || shape != outer) {
    detail::fail("rope: the positions, {}, do not broadcast to {}", positions.text(),
                 to_string(outer));
  }
  if (options.frequencies.defined()) {
    const TensorState& given = options.frequencies.state();
    const std::int64_t pairs = input.shape.back() / 2;
    detail::require_computable("rope", given.dtype);
    if (given.rank() != 1 || given.numel != pairs) {
      detail::fail("rope: {} needs {} frequencies, and got {}", input.text(), pairs, given.text());
    }
  } else if (!(options.base > 0 && std::isfinite(options.base))) {
    detail::fail("rope: the base is {}, and must be positive and finite", options.base);
  }
}

}  // namespace

Tensor rope(const Tensor& input, const Tensor& positions, const RopeOptions& options) {
  const Tensor* const inputs[] = {&input, &positions, &options.frequencies};
  const detail::Call call("rope", inputs, options.stream);
  check_rope(input.state(), positions.state(), options);
  Tensor result = call.prepare(options.out, input.shape(), input.dtype(),
                               {.any_layout = true, .any_dtype = true, .in_place = true});
  if (result.numel() == 0) return detail::Call::deliver(std::move(result), options.out);

  const Tensor* const operands[] = {&result, &input, &positions, &options.frequencies};
  if (input.dtype() == DType::f64) {
    RopeCommand::decompose(operands, options.base, options.interleaved);
  } else {
    call.run<RopeCommand>(operands, options.base, options.interleaved);
  }
  return detail::Call::deliver(std::move(result), options.out);
}

}  // namespace tenon
