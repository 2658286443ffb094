// The kernels' arguments, for the host.
#pragma once

#include <cstdint>

#include "gpu/divisor.hpp"

namespace tenon::gpu {

using std::int32_t;
using std::int64_t;
using std::uint8_t;
#include "gpu/kernels/ops/jobs.h"

}  // namespace tenon::gpu
