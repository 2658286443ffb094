// Builds and launches the kernels of backends/gpu.
#pragma once

#include <memory>

#include "gpu/driver.hpp"
#include "hardware.hpp"

namespace tenon::opencl {

gpu::Abilities abilities_of(const Hardware& hardware);

std::unique_ptr<const gpu::Driver> make_driver(const Hardware& hardware);

}  // namespace tenon::opencl
