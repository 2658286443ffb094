#include "ops/call.hpp"
#include "ops/promotion.hpp"
#include "tenon/ops.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::Operands;

/// The operands are the coordinates and a contiguous mask.
class NonzeroCommand : public detail::OpCommand<NonzeroCommand, 2> {
 public:
  explicit NonzeroCommand(Operands operands)
      : OpCommand(operands), shape_(operands[1]->shape()), count_(operands[0]->size(0)) {}

  NonzeroJob job() const {
    return {.context = {},
            .shape = {static_cast<std::int32_t>(shape_.size()), shape_.data()},
            .mask = elements(1),
            .count = count_,
            .output = elements(0)};
  }

  /// Moves the positions of the true elements in front of the others, so no two writes meet.
  static void decompose(Operands operands) {
    const Tensor& coordinates = *operands[0];
    const Tensor mask = operands[1]->flatten();
    const std::int64_t count = coordinates.size(0);
    const Tensor ramp = arange(mask.numel(), mask.device());
    const Tensor places = fuse(
        [&](const Value& is_set, const Value& so_far, const Value& position) {
          return where(is_set, so_far - 1, position - so_far + count);
        },
        mask, cumsum(mask, 0), ramp);
    const Tensor positions = empty_like(ramp);
    index_copy(positions, 0, places, ramp);
    std::int64_t stride = 1;
    for (int axis = operands[1]->rank(); axis-- > 0;) {
      const std::int64_t extent = operands[1]->size(axis);
      fuse(
          {.out = coordinates.select(1, axis)},
          [&](const Value& position) { return floor_divide(position, stride) % extent; },
          positions.slice(0, 0, count));
      stride *= extent;
    }
  }

 private:
  Shape shape_;
  std::int64_t count_;
};

}  // namespace

Tensor nonzero(const Tensor& input, const OpOptions& options) {
  const Tensor* const inputs[] = {&input};
  const Call call("nonzero", inputs, options.stream);
  detail::require_computable("nonzero", input.dtype());
  detail::refuse_recording("take `nonzero`, whose shape depends on the data");
  const Tensor mask = input.to(DType::boolean).contiguous();
  const auto count = sum(mask).item<std::int64_t>();
  Tensor result = call.prepare(options.out, {count, input.rank()}, DType::i64);
  if (options.out.defined() && result.numel() != 0) {
    detail::require_positions("nonzero", options.out.state(), std::ranges::max(input.shape()));
  }
  const Tensor* const operands[] = {&result, &mask};
  if (result.numel() != 0) call.run<NonzeroCommand>(operands);
  return Call::deliver(std::move(result), options.out);
}

}  // namespace tenon
