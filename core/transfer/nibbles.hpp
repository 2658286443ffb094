// Four-bit destinations that start or end inside a byte, which backends never see.
#pragma once

#include "transfer/job.hpp"

namespace tenon::detail {

/// Between memory that the host may touch now. Writes no byte that holds no destination element.
void merge_nibbles_on_host(const Job& job);

}  // namespace tenon::detail
