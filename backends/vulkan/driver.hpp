// Builds the shared kernels into pipelines, and launches them.
#pragma once

#include <memory>

#include "gpu/driver.hpp"
#include "hardware.hpp"

namespace tenon::vulkan {

std::unique_ptr<const gpu::Driver> make_driver(const Hardware& hardware, IHost& host);

}  // namespace tenon::vulkan
