// PyTorch's rules for the dtype and the shape of a result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tensor/state.hpp"

namespace tenon::detail {

enum class Category { boolean, integer, floating, complex };

constexpr Category category_of(DType dtype) {
  if (is_complex(dtype)) return Category::complex;
  if (is_floating(dtype)) return Category::floating;
  return is_integer(dtype) ? Category::integer : Category::boolean;
}

/// Whether ops do arithmetic on it.
constexpr bool is_computable(DType dtype) {
  return !is_packed(dtype) && !is_complex(dtype) && dtype != DType::u64;
}

[[noreturn]] void throw_not_computable(const char* operation, DType dtype);

inline void require_computable(const char* operation, DType dtype) {
  if (!is_computable(dtype)) throw_not_computable(operation, dtype);
}

void require_float(const char* operation, const TensorState& tensor);

/// Throws unless `out` can hold every position among `count` elements.
void require_positions(const char* operation, const TensorState& out, std::int64_t count);

/// An operand decides the dtype against one of higher priority only if its category is higher.
enum class Priority { number, scalar_tensor, tensor };

struct OperandType {
  DType dtype;
  Priority priority;
};

OperandType promote_different(const char* operation, OperandType one, OperandType other);

inline OperandType promote(const char* operation, OperandType one, OperandType other) {
  if (one.dtype != other.dtype) return promote_different(operation, one, other);
  return one.priority < other.priority ? other : one;
}

/// Widens `shape` to hold `other` too. False if they do not broadcast.
bool try_broadcast(Shape& shape, std::span<const std::int64_t> other);

/// The stride of `tensor` along one of `rank` broadcast axes, leaving out its last `inner` axes.
inline std::int64_t broadcast_stride(const TensorState& tensor, std::size_t rank, std::size_t axis,
                                     std::size_t inner = 0) {
  const std::size_t added = rank + inner - tensor.shape.size();
  return axis < added || tensor.shape[axis - added] == 1 ? 0 : tensor.strides[axis - added];
}

/// Resolves a negative axis. As in PyTorch, a scalar has an axis 0.
inline std::size_t op_axis(const char* operation, const TensorState& tensor, std::int64_t axis) {
  return tensor.axis(operation, axis, tensor.rank() == 0 ? 1 : 0);
}

}  // namespace tenon::detail
