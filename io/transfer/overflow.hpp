#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "tenon/dtype.hpp"

namespace tenon::io {

/// Finds finite values that round to more than the largest finite value of another dtype.
///
/// The magnitudes of floats are ordered as their bits are, so these values are one range of codes,
/// and the search is a comparison of integers that converts nothing.
class OverflowCheck {
 public:
  /// Both are floating, and `from` is not f8_e8m0.
  OverflowCheck(DType from, DType to);

  /// The first such value among `elements`, which need no alignment.
  std::optional<double> find(std::span<const std::byte> elements) const;

 private:
  DType from_;
  std::uint64_t first_code_ = 0;  // Past the largest finite code, if nothing overflows.
};

}  // namespace tenon::io
