// Four-bit destinations that start or end inside a byte, which backends never see.
#pragma once

#include "command/copy.hpp"

namespace tenon::detail {

/// Any copy between host-accessible memory. Writes no byte that holds no destination element.
void write_on_host(const CopyCommand& copy);

}  // namespace tenon::detail
