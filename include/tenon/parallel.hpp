// The cpu device's threads, for work of your own.
#pragma once

#include <cstdint>
#include <functional>

#include "tenon/export.hpp"

namespace tenon {

/// Covers [0, count) with calls of `body(begin, end)`; a range of `grain` items or fewer is not
/// split. If calls throw, one of the exceptions is rethrown once all have ended.
TENON_API void parallel_for(std::int64_t count, std::int64_t grain,
                            const std::function<void(std::int64_t, std::int64_t)>& body);

}  // namespace tenon
