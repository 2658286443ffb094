// Picking and placing by i32 or i64 indices, which are on the same device as the values.
//
// An index that is negative or too large is a `std::invalid_argument`, and touches no memory. A
// device that queues its work throws it at the next wait.
#pragma once

#include <cstdint>

#include "tenon/ops/options.hpp"

namespace tenon {

/// The slices of `input` at `indices`, whose axes take the place of `axis`. So a table of
/// embeddings and token ids of any shape give their embeddings.
TENON_API Tensor index_select(const Tensor& input, std::int64_t axis, const Tensor& indices,
                              const OpOptions& options);
[[nodiscard]] inline Tensor index_select(const Tensor& input, std::int64_t axis,
                                         const Tensor& indices) {
  return index_select(input, axis, indices, OpOptions{});
}

/// For axis 1 of 3, `result[i][j][k] = input[i][indices[i][j][k]][k]`. On the other axes, `indices`
/// is no longer than `input`.
TENON_API Tensor gather(const Tensor& input, std::int64_t axis, const Tensor& indices,
                        const OpOptions& options);
[[nodiscard]] inline Tensor gather(const Tensor& input, std::int64_t axis, const Tensor& indices) {
  return gather(input, axis, indices, OpOptions{});
}

/// In place, as PyTorch's `index_copy_`: slice `i` of `source` goes to slice `indices[i]` of
/// `destination`. Where an index repeats, each element gets the value of one of those slices; on
/// Tenon's own backends, the same one at every call.
TENON_API void index_copy(const Tensor& destination, std::int64_t axis, const Tensor& indices,
                          const Tensor& source, const Stream& stream = {});

}  // namespace tenon
