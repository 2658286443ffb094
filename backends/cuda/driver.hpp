// Builds and launches the kernels of backends/gpu.
#pragma once

#include <memory>

#include "gpu/driver.hpp"
#include "hardware.hpp"
#include "tenon/plugin/backend.hpp"

namespace tenon::cuda {

/// It loads NVRTC when it is first asked for its abilities. Without one, it warns and has no
/// kernels.
std::unique_ptr<const gpu::Driver> make_driver(const Hardware& hardware, IHost& host);

}  // namespace tenon::cuda
