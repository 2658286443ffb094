#include "ops/epilogue.hpp"

#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/ops/elementwise.hpp"

namespace tenon::detail {
namespace {

Value activated(const Value& x, Activation activation) {
  switch (activation) {
    case Activation::none: break;
    case Activation::relu: return relu(x);
    case Activation::gelu: return gelu(x);
    case Activation::gelu_tanh: return gelu_tanh(x);
    case Activation::silu: return silu(x);
  }
  return x;
}

}  // namespace

void Epilogue::check(const char* operation, const Shape& shape, std::int64_t channels) const {
  if (bias.defined()) {
    require_float(operation, bias.state());
    if (bias.rank() != 1 || bias.numel() != channels) {
      fail("{}: the bias is {}, and the weight needs one of [{}]", operation, bias.state().text(),
           channels);
    }
  }
  if (residual.defined()) {
    require_float(operation, residual.state());
    Shape both = shape;
    if (!try_broadcast(both, residual.shape()) || both != shape) {
      fail("{}: the residual, {}, does not broadcast to the result's shape, {}", operation,
           residual.state().text(), to_string(shape));
    }
  }
  if (!is_known(activation)) {
    fail("{}: {} is not an activation", operation, static_cast<int>(activation));
  }
}

void Epilogue::apply(const Tensor& sums, DType type, const Tensor& output) const {
  const auto finish = [&](const Value& sum) {
    Value value = sum.to(type);
    for (const Tensor* term : {&bias, &residual}) {
      if (term->defined()) value += trace_input(sum.trace(), *term).to(type);
    }
    return activated(value, activation);
  };
  fuse({.out = output}, finish, sums);
}

void Epilogue::apply_to_zeros(DType type, const Tensor& output) const {
  const Tensor zero = empty_result({}, type, output.device());
  fill(zero, 0);
  apply(zero.broadcast_to(output.shape()), type, output);
}

void check_weight_dtype(const char* operation, const TensorState& input,
                        const TensorState& weight) {
  require_float(operation, input);
  require_float(operation, weight);
  if (weight.dtype == input.dtype || bits_of(weight.dtype) < bits_of(input.dtype)) return;
  if (bits_of(weight.dtype) == bits_of(input.dtype)) {
    fail("{}: neither of {} and {} is the narrower; convert one with `to`", operation, input.text(),
         weight.text());
  }
  fail("{}: the weight, {}, is wider than the input, {}; convert one with `to`", operation,
       weight.text(), input.text());
}

}  // namespace tenon::detail
