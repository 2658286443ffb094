// Picking and placing by i32 or i64 indices, which are on the same device as the values.
//
// An index that is negative or too large is a `std::invalid_argument`, and touches no memory. A
// device that queues its work throws it at the next wait.
#pragma once

#include <cstdint>

#include "tenon/ops/options.hpp"
#include "tenon/scalar.hpp"

namespace tenon {

/// The slices of `input` at `indices`, whose axes take the place of `axis`. So a table of
/// embeddings and token ids of any shape give their embeddings. A 0-d index counts as a list of
/// one.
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

// The next three give a changed copy of `input`. With `.out = input` they work in place.

/// The reverse of `gather`: for axis 1 of 3, `result[i][indices[i][j][k]][k] = source[i][j][k]`.
/// `indices` is no longer than `source`. An index that repeats does as in `index_copy`.
TENON_API Tensor scatter(const Tensor& input, std::int64_t axis, const Tensor& indices,
                         const Tensor& source, const OpOptions& options);
[[nodiscard]] inline Tensor scatter(const Tensor& input, std::int64_t axis, const Tensor& indices,
                                    const Tensor& source) {
  return scatter(input, axis, indices, source, OpOptions{});
}
TENON_API Tensor scatter(const Tensor& input, std::int64_t axis, const Tensor& indices,
                         Scalar value, const OpOptions& options);
[[nodiscard]] inline Tensor scatter(const Tensor& input, std::int64_t axis, const Tensor& indices,
                                    Scalar value) {
  return scatter(input, axis, indices, value, OpOptions{});
}

/// As `scatter`, but every value is added to its place. A device adds in the same order at every
/// call, and rounds a narrow float once.
TENON_API Tensor scatter_add(const Tensor& input, std::int64_t axis, const Tensor& indices,
                             const Tensor& source, const OpOptions& options);
[[nodiscard]] inline Tensor scatter_add(const Tensor& input, std::int64_t axis,
                                        const Tensor& indices, const Tensor& source) {
  return scatter_add(input, axis, indices, source, OpOptions{});
}

struct IndexAddOptions {
  Scalar alpha = 1;  ///< Multiplies the source.
  Tensor out{};
  Stream stream{};
};

/// Adds slice `i` of `source` to slice `indices[i]`, as `scatter_add` adds.
TENON_API Tensor index_add(const Tensor& input, std::int64_t axis, const Tensor& indices,
                           const Tensor& source, const IndexAddOptions& options);
[[nodiscard]] inline Tensor index_add(const Tensor& input, std::int64_t axis, const Tensor& indices,
                                      const Tensor& source) {
  return index_add(input, axis, indices, source, IndexAddOptions{});
}

/// An i64 row of coordinates for each element that is not 0, in row-major order. It waits for the
/// device, to learn how many there are.
TENON_API Tensor nonzero(const Tensor& input, const OpOptions& options);
[[nodiscard]] inline Tensor nonzero(const Tensor& input) { return nonzero(input, OpOptions{}); }

/// Adds a last axis of `num_classes` in i64, which is 1 at the index and 0 elsewhere. With -1, it
/// waits for the device, and takes one more than the largest index.
TENON_API Tensor one_hot(const Tensor& indices, std::int64_t num_classes, const OpOptions& options);
[[nodiscard]] inline Tensor one_hot(const Tensor& indices, std::int64_t num_classes = -1) {
  return one_hot(indices, num_classes, OpOptions{});
}

}  // namespace tenon
