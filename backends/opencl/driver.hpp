// Builds and launches the kernels of backends/gpu.
#pragma once

#include <memory>

#include "gpu/driver.hpp"
#include "hardware.hpp"

namespace tenon::opencl {

/// True of every little-endian device of the full profile. The embedded one promises less.
bool can_run_kernels(const Hardware& hardware);

std::unique_ptr<const gpu::Driver> make_driver(const Hardware& hardware);

}  // namespace tenon::opencl
