// Tenon's log. It is separate from any spdlog set-up of the program's own.
#pragma once

#include <functional>
#include <string_view>

#include "tenon/export.hpp"
#include "tenon/plugin/backend.hpp"

namespace tenon {

/// Overrides `TENON_LOG`. The default is `warn`.
TENON_API void set_log_level(LogLevel level);

/// Sends lines to `handler` instead of standard error; an empty one undoes that. It is called from
/// any thread, one line at a time, and must not call into Tenon.
TENON_API void set_log_handler(std::function<void(LogLevel, std::string_view)> handler);

}  // namespace tenon
