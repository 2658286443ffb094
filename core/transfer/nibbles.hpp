// Four-bit destinations that start or end inside a byte, which backends never see.
#pragma once

#include "transfer/job.hpp"

namespace tenon::detail {

/// Any job between host-accessible memory. Writes no byte that holds no destination element.
void write_on_host(const Job& job);

}  // namespace tenon::detail
