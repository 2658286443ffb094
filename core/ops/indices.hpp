// What picking from a tensor and from a quantised one share.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/state.hpp"

namespace tenon::detail {

/// Throws unless `indices` can pick along `axis` of `indexed`. Returns the axis.
std::size_t check_indices(const char* operation, const TensorState& indexed, std::int64_t axis,
                          const TensorState& indices);

/// `shape`, with the axes of `indices` in the place of `axis`. A scalar counts as one index.
Shape selected_shape(Shape shape, std::size_t axis, const Shape& indices);

}  // namespace tenon::detail
