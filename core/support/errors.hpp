// Throwing with a formatted message, out of the way of the caller's fast path.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace tenon::detail {

template <class Error = std::invalid_argument, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Args...> format,
                                                 Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tenon::detail
