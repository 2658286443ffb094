// NVRTC, loaded at run time.
#pragma once

#include "cuda_hip/compiler.hpp"

namespace tenon::cuda {

/// Takes the newest NVRTC whose code suits both the driver, of CUDA `driver_major`, and
/// `architecture`, as 90. It makes a cubin, or PTX for the driver to finish if the card is newer
/// than it. Throws `std::runtime_error` if there is none.
cuda_hip::Compiler find_nvrtc(int driver_major, int architecture);

}  // namespace tenon::cuda
