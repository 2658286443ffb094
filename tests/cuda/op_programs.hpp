// The programs that the ops ask an H100 to build, found with no driver.
#pragma once

#include <cstdint>
#include <vector>

#include "gpu/driver.hpp"

namespace tenon::test {

/// Of one large job for each kernel, without the prelude. See `gpu::PlanLimits` for the argument.
std::vector<gpu::Program> op_programs(std::int64_t specialise_after);

}  // namespace tenon::test
