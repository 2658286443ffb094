#include "ops/promotion.hpp"

#include <utility>

#include "support/errors.hpp"

namespace tenon::detail {
namespace {

bool is_float8(DType dtype) { return is_floating(dtype) && bits_of(dtype) == 8; }
bool is_wide_unsigned(DType dtype) { return dtype == DType::u16 || dtype == DType::u32; }

/// Of two different dtypes of equal priority.
DType common_dtype(const char* operation, DType low, DType high) {
  if (std::pair(category_of(high), bits_of(high)) < std::pair(category_of(low), bits_of(low))) {
    std::swap(low, high);
  }
  const bool has_wide_unsigned = is_wide_unsigned(low) || is_wide_unsigned(high);
  if (is_float8(low) || is_float8(high) || (has_wide_unsigned && !is_floating(high))) {
    fail("{}: {} and {} have no common dtype; convert one with `to`", operation, name_of(low),
         name_of(high));
  }
  if (category_of(low) != category_of(high) || bits_of(low) != bits_of(high)) return high;
  return is_floating(high) ? DType::f32 : DType::i16;  // f16 with bf16, or u8 with i8.
}

}  // namespace

void throw_not_computable(const char* operation, DType dtype) {
  fail("{}: {} is for storage and transfer only; convert it with `to`", operation, name_of(dtype));
}

void require_float(const char* operation, const TensorState& tensor) {
  require_computable(operation, tensor.dtype);
  if (!is_floating(tensor.dtype)) {
    fail("{}: {} is not of floats; convert it with `to`", operation, tensor.text());
  }
}

OperandType promote_different(const char* operation, OperandType one, OperandType other) {
  if (one.priority < other.priority) std::swap(one, other);
  if (one.priority == other.priority) {
    return {common_dtype(operation, one.dtype, other.dtype), one.priority};
  }
  if (category_of(other.dtype) <= category_of(one.dtype)) return one;
  return {common_dtype(operation, one.dtype, other.dtype), one.priority};
}

void require_positions(const char* operation, const TensorState& out, std::int64_t count) {
  if (!is_integer(out.dtype) || Scalar(count - 1).to(out.dtype).to<std::int64_t>() != count - 1) {
    fail("{}: {} cannot hold positions up to {}", operation, out.text(), count - 1);
  }
}

bool try_broadcast(Shape& shape, std::span<const std::int64_t> other) {
  while (shape.size() < other.size()) shape.insert(0, 1);
  const std::size_t added = shape.size() - other.size();
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    std::int64_t& extent = shape[added + axis];
    if (extent == 1) extent = other[axis];
    if (other[axis] != 1 && other[axis] != extent) return false;
  }
  return true;
}

}  // namespace tenon::detail
