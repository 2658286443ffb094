// Ops on each element. Every operand is a tensor, a number or a `Value` of `fuse`, and not all are
// numbers. With a `Value` among them the result is one too, and there are no options.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "tenon/ops/fuse.hpp"
#include "tenon/ops/options.hpp"
#include "tenon/scalar.hpp"

/// The ops that are just the opcode of the same name.
#define TENON_DIRECT_OPS(X) \
  X(sqrt, 1)                \
  X(exp, 1)                 \
  X(log, 1)                 \
  X(sin, 1)                 \
  X(cos, 1)                 \
  X(tanh, 1)                \
  X(erf, 1)                 \
  X(log1p, 1)               \
  X(expm1, 1)               \
  X(log2, 1)                \
  X(exp2, 1)                \
  X(atan2, 2) /* (y, x) */  \
  X(copysign, 2)            \
  X(bitwise_and, 2)         \
  X(bitwise_or, 2)          \
  X(bitwise_xor, 2)

/// The functions of floats that take several opcodes. Integers give f32.
#define TENON_FORMULA_OPS(X)                                        \
  X(reciprocal, 1)                                                  \
  X(rsqrt, 1)                                                       \
  X(tan, 1)                                                         \
  X(asin, 1)                                                        \
  X(acos, 1)                                                        \
  X(atan, 1)                                                        \
  X(sinh, 1)                                                        \
  X(cosh, 1)                                                        \
  X(asinh, 1)                                                       \
  X(acosh, 1)                                                       \
  X(atanh, 1)                                                       \
  X(sigmoid, 1)                                                     \
  X(silu, 1)                                                        \
  X(gelu, 1)                                                        \
  X(gelu_tanh, 1) /* PyTorch's `gelu` with `approximate="tanh"`. */ \
  X(selu, 1)                                                        \
  X(mish, 1)                                                        \
  X(softsign, 1)                                                    \
  X(hardsigmoid, 1)                                                 \
  X(hardswish, 1)                                                   \
  X(leaky_relu, 2) /* (input, negative slope) */                    \
  X(elu, 2)        /* (input, alpha) */                             \
  X(celu, 2)       /* (input, alpha) */                             \
  X(softplus, 3)   /* (input, beta, threshold) */

/// Every elementwise op, as `X(name, number of operands)`. Dividing integers by the number 0 is an
/// error, and so is a number that could become a result and does not fit the result's dtype.
#define TENON_ELEMENTWISE_OPS(X)                                                     \
  TENON_DIRECT_OPS(X)                                                                \
  TENON_FORMULA_OPS(X)                                                               \
  X(add, 2)                                                                          \
  X(sub, 2)                                                                          \
  X(mul, 2)                                                                          \
  X(div, 2)          /* Integers give f32. */                                        \
  X(floor_divide, 2) /* An integer divided by an element that is 0 is 0. */          \
  X(remainder, 2)    /* With the divisor's sign. Such a division leaves 0. */        \
  X(fmod, 2)         /* With the dividend's sign. */                                 \
  X(square, 1)                                                                       \
  X(pow, 2)                                                                          \
  X(neg, 1)                                                                          \
  X(abs, 1)                                                                          \
  X(sign, 1) /* 0 for NaN. */                                                        \
  X(floor, 1)                                                                        \
  X(ceil, 1)                                                                         \
  X(round, 1) /* A half goes to the even neighbour. */                               \
  X(trunc, 1)                                                                        \
  X(relu, 1)                                                                         \
  X(minimum, 2) /* NaN if either is. */                                              \
  X(maximum, 2)                                                                      \
  X(clamp, 3) /* (value, low, high) */                                               \
  X(clamp_min, 2)                                                                    \
  X(clamp_max, 2)                                                                    \
  X(masked_fill, 3) /* (input, bool mask, value), in the input's dtype. */           \
  X(where, 3)       /* (bool condition, if true, if false) */                        \
  X(eq, 2)                                                                           \
  X(ne, 2)                                                                           \
  X(lt, 2)                                                                           \
  X(le, 2)                                                                           \
  X(gt, 2)                                                                           \
  X(ge, 2)                                                                           \
  X(logical_not, 1)                                                                  \
  X(logical_and, 2)                                                                  \
  X(logical_or, 2)                                                                   \
  X(logical_xor, 2)                                                                  \
  X(isnan, 1)                                                                        \
  X(isinf, 1)                                                                        \
  X(isfinite, 1)                                                                     \
  X(bitwise_not, 1)                                                                  \
  X(bitwise_left_shift, 2) /* A negative or too large count shifts every bit out. */ \
  X(bitwise_right_shift, 2)

namespace tenon {

template <class T>
concept TensorLike = std::same_as<T, Tensor> || std::same_as<T, Value>;

template <class... T>
concept ElementwiseOperands = (TensorLike<T> || ...) &&
                              ((TensorLike<T> || Element<T> || std::same_as<T, Scalar>)&&...);

namespace detail {

#define TENON_ENUMERATOR(name, arity) name,
enum class Op : std::int32_t { TENON_ELEMENTWISE_OPS(TENON_ENUMERATOR) };
#undef TENON_ENUMERATOR

/// Valid during one call.
struct Argument {
  explicit Argument(const Tensor& operand) : tensor(&operand) {}
  explicit Argument(const Value& operand) : value(&operand) {}
  explicit Argument(Scalar operand) : number(operand) {}

  const Tensor* tensor = nullptr;
  const Value* value = nullptr;
  Scalar number = false;
};

TENON_API Tensor run_op(Op op, std::initializer_list<Argument> operands, const OpOptions& options);
TENON_API Value trace_op(Op op, std::initializer_list<Argument> operands, const OpOptions& options);

template <class... Operands>
auto elementwise(Op op, const OpOptions& options, const Operands&... operands) {
  if constexpr ((std::same_as<Operands, Value> || ...)) {
    return trace_op(op, {Argument(operands)...}, options);
  } else {
    return run_op(op, {Argument(operands)...}, options);
  }
}

}  // namespace detail

#define TENON_OP_1(name)                                      \
  template <TensorLike A>                                     \
  auto name(const A& a, const OpOptions& options) {           \
    return detail::elementwise(detail::Op::name, options, a); \
  }                                                           \
  template <TensorLike A>                                     \
  [[nodiscard]] auto name(const A& a) {                       \
    return detail::elementwise(detail::Op::name, {}, a);      \
  }
#define TENON_OP_2(name)                                         \
  template <class A, class B>                                    \
  requires ElementwiseOperands<A, B>                             \
  auto name(const A& a, const B& b, const OpOptions& options) {  \
    return detail::elementwise(detail::Op::name, options, a, b); \
  }                                                              \
  template <class A, class B>                                    \
  requires ElementwiseOperands<A, B>                             \
  [[nodiscard]] auto name(const A& a, const B& b) {              \
    return detail::elementwise(detail::Op::name, {}, a, b);      \
  }
#define TENON_OP_3(name)                                                    \
  template <class A, class B, class C>                                      \
  requires ElementwiseOperands<A, B, C>                                     \
  auto name(const A& a, const B& b, const C& c, const OpOptions& options) { \
    return detail::elementwise(detail::Op::name, options, a, b, c);         \
  }                                                                         \
  template <class A, class B, class C>                                      \
  requires ElementwiseOperands<A, B, C>                                     \
  [[nodiscard]] auto name(const A& a, const B& b, const C& c) {             \
    return detail::elementwise(detail::Op::name, {}, a, b, c);              \
  }
#define TENON_OP(name, arity) TENON_OP_##arity(name)
TENON_ELEMENTWISE_OPS(TENON_OP)
#undef TENON_OP
#undef TENON_OP_1
#undef TENON_OP_2
#undef TENON_OP_3

/// PyTorch's defaults for the activations that take numbers.
namespace defaults {
inline constexpr double negative_slope = 0.01;
inline constexpr double alpha = 1;
inline constexpr double beta = 1;
inline constexpr double threshold = 20;
}  // namespace defaults

#define TENON_WITH_DEFAULTS(name, ...)              \
  template <TensorLike A>                           \
  auto name(const A& a, const OpOptions& options) { \
    return name(a, __VA_ARGS__, options);           \
  }                                                 \
  template <TensorLike A>                           \
  [[nodiscard]] auto name(const A& a) {             \
    return name(a, __VA_ARGS__);                    \
  }
TENON_WITH_DEFAULTS(leaky_relu, defaults::negative_slope)
TENON_WITH_DEFAULTS(elu, defaults::alpha)
TENON_WITH_DEFAULTS(celu, defaults::alpha)
TENON_WITH_DEFAULTS(softplus, defaults::beta, defaults::threshold)
#undef TENON_WITH_DEFAULTS

template <TensorLike A>
[[nodiscard]] auto softplus(const A& a, const Element auto& beta) {
  return softplus(a, beta, defaults::threshold);
}

// With `std::nullopt` for a bound, `clamp` is one-sided.
template <TensorLike A>
auto clamp(const A& a, const auto& low, std::nullopt_t /*high*/, const OpOptions& options) {
  return clamp_min(a, low, options);
}
template <TensorLike A>
auto clamp(const A& a, std::nullopt_t /*low*/, const auto& high, const OpOptions& options) {
  return clamp_max(a, high, options);
}
template <TensorLike A>
[[nodiscard]] auto clamp(const A& a, const auto& low, std::nullopt_t /*high*/) {
  return clamp_min(a, low);
}
template <TensorLike A>
[[nodiscard]] auto clamp(const A& a, std::nullopt_t /*low*/, const auto& high) {
  return clamp_max(a, high);
}

/// As in PyTorch, these are elementwise for two tensors, and reductions for a tensor and an axis.
template <TensorLike A, TensorLike B>
auto min(const A& a, const B& b, const OpOptions& options) {
  return minimum(a, b, options);
}
template <TensorLike A, TensorLike B>
[[nodiscard]] auto min(const A& a, const B& b) {
  return minimum(a, b);
}
template <TensorLike A, TensorLike B>
auto max(const A& a, const B& b, const OpOptions& options) {
  return maximum(a, b, options);
}
template <TensorLike A, TensorLike B>
[[nodiscard]] auto max(const A& a, const B& b) {
  return maximum(a, b);
}

// NOLINTBEGIN(bugprone-macro-parentheses): an operator's symbol cannot stand in parentheses.
#define TENON_OPERATOR(symbol, name) \
  template <class A, class B>        \
  requires ElementwiseOperands<A, B> \
  [[nodiscard]] auto operator symbol(const A& a, const B& b) { return name(a, b); }
/// With a tensor on the left, the assignment writes its elements.
#define TENON_ARITHMETIC(symbol, name)                                                     \
  TENON_OPERATOR(symbol, name)                                                             \
  template <class B>                                                                       \
  requires ElementwiseOperands<Tensor, B>                                                  \
  const Tensor& operator symbol##=(const Tensor& a, const B& b) {                          \
    const Tensor written = name(a, b, {.out = a});                                         \
    return a;                                                                              \
  }                                                                                        \
  template <class B>                                                                       \
  requires ElementwiseOperands<Value, B> Value& operator symbol##=(Value& a, const B& b) { \
    return a = name(a, b);                                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)
TENON_ARITHMETIC(+, add)
TENON_ARITHMETIC(-, sub)
TENON_ARITHMETIC(*, mul)
TENON_ARITHMETIC(/, div)
TENON_ARITHMETIC(%, remainder)
TENON_ARITHMETIC(&, bitwise_and)
TENON_ARITHMETIC(|, bitwise_or)
TENON_ARITHMETIC(^, bitwise_xor)
TENON_ARITHMETIC(<<, bitwise_left_shift)
TENON_ARITHMETIC(>>, bitwise_right_shift)
TENON_OPERATOR(==, eq)
TENON_OPERATOR(!=, ne)
TENON_OPERATOR(<, lt)
TENON_OPERATOR(<=, le)
TENON_OPERATOR(>, gt)
TENON_OPERATOR(>=, ge)
TENON_OPERATOR(&&, logical_and)
TENON_OPERATOR(||, logical_or)
#undef TENON_ARITHMETIC
#undef TENON_OPERATOR

template <TensorLike A>
[[nodiscard]] auto operator-(const A& a) {
  return neg(a);
}
template <TensorLike A>
[[nodiscard]] auto operator!(const A& a) {
  return logical_not(a);
}
template <TensorLike A>
[[nodiscard]] auto operator~(const A& a) {
  return bitwise_not(a);
}

}  // namespace tenon
