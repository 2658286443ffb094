// Ops that join, repeat and rearrange tensors. All but `tril` and `triu` take any dtype.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tenon/create.hpp"
#include "tenon/ops/reduce.hpp"

namespace tenon {

TENON_API Tensor cat(const std::vector<Tensor>& tensors, std::int64_t axis,
                     const OpOptions& options);

/// Joins tensors of one shape, dtype and device along a new axis.
TENON_API Tensor stack(const std::vector<Tensor>& tensors, std::int64_t axis,
                       const OpOptions& options);
[[nodiscard]] inline Tensor stack(const std::vector<Tensor>& tensors, std::int64_t axis = 0) {
  return stack(tensors, axis, OpOptions{});
}

[[nodiscard]] inline Tensor flatten(const Tensor& input, std::int64_t first = 0,
                                    std::int64_t last = -1) {
  return input.flatten(first, last);
}

/// The whole of `input`, `repeats[i]` times along axis `i`. Extra counts add axes in front.
TENON_API Tensor repeat(const Tensor& input, const Shape& repeats, const OpOptions& options);
[[nodiscard]] inline Tensor repeat(const Tensor& input, const Shape& repeats) {
  return repeat(input, repeats, OpOptions{});
}

/// Each slice along `axis`, `repeats` times in a row. With no axis, each element of the flattened
/// input.
TENON_API Tensor repeat_interleave(const Tensor& input, std::int64_t repeats,
                                   std::optional<std::int64_t> axis, const OpOptions& options);
[[nodiscard]] inline Tensor repeat_interleave(const Tensor& input, std::int64_t repeats,
                                              std::optional<std::int64_t> axis = {}) {
  return repeat_interleave(input, repeats, axis, OpOptions{});
}

/// With an integer for each slice, or one for all. It waits for the device, to learn their sum.
TENON_API Tensor repeat_interleave(const Tensor& input, const Tensor& repeats,
                                   std::optional<std::int64_t> axis, const OpOptions& options);
[[nodiscard]] inline Tensor repeat_interleave(const Tensor& input, const Tensor& repeats,
                                              std::optional<std::int64_t> axis = {}) {
  return repeat_interleave(input, repeats, axis, OpOptions{});
}

/// Moves the elements `shifts[i]` places along `axes[i]`; those that leave one end enter at the
/// other. With no axes, one shift moves them in row-major order.
TENON_API Tensor roll(const Tensor& input, const AxisList& shifts, const AxisList& axes,
                      const OpOptions& options);
[[nodiscard]] inline Tensor roll(const Tensor& input, const AxisList& shifts,
                                 const AxisList& axes = {}) {
  return roll(input, shifts, axes, OpOptions{});
}

/// Over the last two axes, `tril` keeps the elements whose column less their row is at most
/// `diagonal`, and `triu` those where it is at least that. The others become 0.
TENON_API Tensor tril(const Tensor& input, std::int64_t diagonal, const OpOptions& options);
[[nodiscard]] inline Tensor tril(const Tensor& input, std::int64_t diagonal = 0) {
  return tril(input, diagonal, OpOptions{});
}
TENON_API Tensor triu(const Tensor& input, std::int64_t diagonal, const OpOptions& options);
[[nodiscard]] inline Tensor triu(const Tensor& input, std::int64_t diagonal = 0) {
  return triu(input, diagonal, OpOptions{});
}

}  // namespace tenon
