// CUDA's driver API, loaded at run time and bound to the shared table.
#pragma once

#include "cuda_hip/hardware.hpp"

namespace tenon::cuda {

/// As `cuda_hip::Backend::start_driver`.
int start_driver();

cuda_hip::Hardware describe_device(int index);

/// The newest major release of CUDA that the driver runs.
int driver_major();

}  // namespace tenon::cuda
