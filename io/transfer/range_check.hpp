#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "formats/catalog.hpp"

namespace tenon::io {

/// Refuses a change of dtype that overflows a finite value, makes a negative one NaN, or makes a
/// tensor all zeros.
///
/// The magnitudes of floats are ordered as their bits are, so the values that overflow are one
/// range of codes, as are those that round to zero. The search compares integers, and converts
/// nothing.
class RangeCheck {
 public:
  /// `target` is floating. Without one, nothing is refused.
  RangeCheck(const Catalog& catalog, std::optional<DType> target, bool allow_overflow);

  /// Takes some of the `total_bytes` that are read of a floating record. Threads may call it at
  /// once.
  void check(const Record& record, std::span<const std::byte> elements,
             std::uint64_t total_bytes) const;

 private:
  /// The first magnitudes of a stored dtype that do not round to zero, and that overflow.
  struct Thresholds {
    std::uint64_t nonzero = 0;
    std::uint64_t overflow = 0;
  };

  /// The part of a tensor that has been found to round to zero.
  struct Zeros {
    std::uint64_t bytes = 0;
    std::optional<double> lost_value;
  };

  const Catalog& catalog_;
  DType target_;
  bool allow_overflow_;
  std::array<Thresholds, dtype_count> thresholds_{};
  mutable std::mutex mutex_;
  mutable std::map<const Record*, Zeros> zeros_;
};

}  // namespace tenon::io
