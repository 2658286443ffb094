// The checks and shapes that the ops with indices share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "tensor/state.hpp"

namespace tenon::detail {

void require_index_dtype(const char* operation, const TensorState& indices);

/// Throws unless `indices` can pick along `axis` of `indexed`. Returns the axis.
std::size_t check_indices(const char* operation, const TensorState& indexed, std::int64_t axis,
                          const TensorState& indices);

/// Throws unless `indices` has the rank of `tensor`, and is no longer on any axis but `free_axis`.
void require_within(const char* operation, const TensorState& indices, const TensorState& tensor,
                    std::optional<std::size_t> free_axis);

/// Throws unless `source` has a slice of `indexed` for each of `indices`.
void require_slices(const char* operation, const TensorState& source, const TensorState& indexed,
                    std::size_t axis, const TensorState& indices);

/// `shape`, with the axes of `indices` in the place of `axis`. A scalar counts as one index.
Shape selected_shape(Shape shape, std::size_t axis, const Shape& indices);

}  // namespace tenon::detail
