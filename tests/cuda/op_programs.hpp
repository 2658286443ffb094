// The programs that the ops ask an H100 to build, found with no driver.
#pragma once

#include <cstdint>
#include <vector>

#include "gpu/driver.hpp"

namespace tenon::test {

/// Of one large job for each kernel, without the prelude. See `gpu::PlanLimits` for the argument.
std::vector<gpu::Program> op_programs(std::int64_t specialise_after);

/// Between them, they have every kernel that copies, and every instruction of the prelude.
std::vector<gpu::Program> copy_programs();

/// Both of those.
std::vector<gpu::Program> every_program(std::int64_t specialise_after);

}  // namespace tenon::test
