// Text for people.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tenon/export.hpp"

namespace tenon {

/// As "512 B", "1.5 KiB" or "96 MiB".
TENON_API std::string format_bytes(std::uint64_t bytes);

/// `text` in double quotes, with control characters and invalid UTF-8 escaped, so that a name from
/// a file cannot steer a terminal.
TENON_API std::string quote(std::string_view text);

}  // namespace tenon
