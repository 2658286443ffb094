#pragma once

#include <string>
#include <string_view>

#include "tenon/text.hpp"

namespace tenon::detail {

/// ASCII only, so that no locale changes a name.
std::string lower_case(std::string_view text);

}  // namespace tenon::detail
