// The one path of every copy and fill.
#pragma once

#include <cstdint>
#include <span>

#include "tenon/scalar.hpp"
#include "transfer/job.hpp"

namespace tenon::detail {

/// Refuses a destination that overlaps itself, resolves other overlap, and picks a route.
void route_copy(const Job& job);

/// `value` has the destination's dtype, and `shape` is not empty.
void route_fill(std::span<const std::int64_t> shape, const Location& destination,
                const std::int64_t* strides, Scalar value);

}  // namespace tenon::detail
