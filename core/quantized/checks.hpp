// The checks that a quantised tensor's views and ops share.
#pragma once

#include "support/errors.hpp"
#include "tenon/quantized.hpp"
#include "tensor/state.hpp"

namespace tenon::detail {

inline void require_known(const char* operation, QuantFormat format) {
  if (!is_known(format)) fail("{}: {} is not a format", operation, static_cast<int>(format));
}

/// Resolves a negative axis, and throws for one that is out of range.
inline int axis_of(const char* operation, const QuantizedTensor& tensor, std::int64_t axis) {
  if (axis < -tensor.rank() || axis >= tensor.rank()) {
    fail("{}: axis {} is out of range for {}", operation, axis, to_string(tensor));
  }
  return static_cast<int>(axis < 0 ? axis + tensor.rank() : axis);
}

/// The same, and it also throws for the last axis.
inline int leading_axis_of(const char* operation, const QuantizedTensor& tensor,
                           std::int64_t axis) {
  const int along = axis_of(operation, tensor, axis);
  if (along == tensor.rank() - 1) {
    fail("{}: the last axis of {} is stored in blocks; dequantize it first", operation,
         to_string(tensor));
  }
  return along;
}

}  // namespace tenon::detail
