// Builds and launches the kernels of backends/gpu.
#pragma once

#include <memory>

#include "cuda_hip/backend.hpp"
#include "gpu/driver.hpp"

namespace tenon::cuda_hip {

/// It loads the compiler when it is first asked for its abilities. Without one, it warns and has no
/// kernels.
std::unique_ptr<const gpu::Driver> make_driver(const Backend& backend, const Hardware& hardware,
                                               IHost& host);

}  // namespace tenon::cuda_hip
