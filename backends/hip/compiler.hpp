// hiprtc, loaded at run time.
#pragma once

#include <string>

#include "cuda_hip/compiler.hpp"

namespace tenon::hip {

/// The hiprtc of HIP's release `version`, as `hipRuntimeGetVersion` gives it, for a `target` such
/// as "gfx90a:xnack-". Throws `std::runtime_error` if there is none.
cuda_hip::Compiler find_hiprtc(int version, const std::string& target, int wavefront_size);

}  // namespace tenon::hip
