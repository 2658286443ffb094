// HIP's runtime API, loaded at run time and bound to the shared table.
#pragma once

#include "cuda_hip/hardware.hpp"

namespace tenon::hip {

/// As `cuda_hip::Backend::start_driver`.
int start_runtime();

cuda_hip::Hardware describe_device(int index);

/// As 60342134, for 6.3.42134.
int runtime_version();

}  // namespace tenon::hip
