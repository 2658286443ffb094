// The one path of every copy and fill.
#pragma once

#include <cstdint>
#include <span>

#include "command/copy.hpp"
#include "tenon/scalar.hpp"

namespace tenon::detail {

/// Whether a copy may return while a device still reads or writes its host memory.
enum class HostMemory { released_on_return, may_stay_in_use };

/// Refuses a destination that overlaps itself, resolves other overlap, and picks a route.
void route_copy(const CopyCommand& copy, HostMemory host_memory);

/// `value` has the destination's dtype, and `shape` is not empty.
void route_fill(std::span<const std::int64_t> shape, const Location& destination,
                const std::int64_t* strides, Scalar value);

/// Sets all of `storage`'s first `bytes` to zero, unless they came that way.
void clear(Storage& storage, std::int64_t bytes);

}  // namespace tenon::detail
