#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace tenon::cli {

using nlohmann::json;

/// In ASCII, so that no name can steer a terminal. A path need not be UTF-8: bad bytes are
/// replaced.
inline void print_json(const json& document) {
  fmt::print("{}\n", document.dump(2, ' ', true, json::error_handler_t::replace));
}

}  // namespace tenon::cli
