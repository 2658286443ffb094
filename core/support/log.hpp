// Writing to the log.
#pragma once

#include <string_view>

#include "tenon/log.hpp"

namespace tenon::detail {

/// Whatever the log level is.
void write_log(LogLevel level, std::string_view line) noexcept;

void log(LogLevel level, std::string_view line) noexcept;

}  // namespace tenon::detail
