#include "cuda_hip/api.hpp"

#include <algorithm>
#include <stdexcept>

#include "tenon/plugin/errors.hpp"

namespace tenon::cuda_hip {
namespace {

/// After these, cuda.h says, the context or the process can do no more work. HIP has some of them,
/// with the same numbers, and gives 911 only for textures.
constexpr Result fatal_errors[] = {
    4,    // The driver has shut down.
    214,  // An uncorrectable error of the memory,
    220,  // or of NVLink.
    226,  // A fault that the GPU has contained.
    700,  // An illegal address.
    702,  // A launch that timed out.
    709,  // The context is destroyed.
    710,  // A kernel's assertion.
    714,  // A corrupt stack.
    715,  // An illegal instruction.
    716,  // A misaligned address.
    717,  // An invalid address space.
    718,  // An invalid program counter.
    719,  // Any other fault of a kernel.
    721,  // Tensor memory that a kernel did not free.
    810,  // MPS has ended this client.
    911,  // A fault of an external device.
};

}  // namespace

Api api{};

void fail(Result code, std::string_view operation) {
  const std::string text = std::string(operation) + ": " + api.describe(code);
  if (code == out_of_memory) throw OutOfMemory(text);
  if (std::ranges::count(fatal_errors, code) != 0) throw DeviceLost(text);
  throw std::runtime_error(text);
}

void forget_error(Result code) noexcept {
  if (api.forget_error != nullptr) api.forget_error(code);
}

}  // namespace tenon::cuda_hip
