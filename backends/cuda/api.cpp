#include "api.hpp"

#include <stdexcept>
#include <string>

#include "library.hpp"
#include "tenon/plugin/errors.hpp"

namespace tenon::cuda {
namespace {

/// After these, cuda.h says, the context or the process can do no more work.
bool is_fatal(CUresult code) {
  // By number, because CUDA 12.0's header lacks them.
  constexpr int contained = 226;
  constexpr int tensor_memory_leak = 721;
  constexpr int external_device = 911;
  switch (static_cast<int>(code)) {
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case contained:
    case tensor_memory_leak:
    case external_device: return true;
    default: return false;
  }
}

std::string describe(CUresult code) {
  const char* name = nullptr;
  const char* description = nullptr;
  if (api.cuGetErrorString != nullptr && api.cuGetErrorName(code, &name) == CUDA_SUCCESS &&
      api.cuGetErrorString(code, &description) == CUDA_SUCCESS) {
    return std::string(name) + " (" + description + ")";
  }
  // The toolkit's stand-in for linking cannot even name its error.
  if (code == CUDA_ERROR_STUB_LIBRARY) return "CUDA_ERROR_STUB_LIBRARY (this is no real driver)";
  return "CUDA error " + std::to_string(code);
}

PFN_cuGetProcAddress_v12000 load_driver() try {
  return Library("libcuda.so.1").function<PFN_cuGetProcAddress_v12000>("cuGetProcAddress_v2");
} catch (const std::runtime_error& error) {
  throw std::runtime_error(std::string("no NVIDIA driver for CUDA 12 or later is installed: ") +
                           error.what());
}

}  // namespace

Api api{};

void load_api() {
  const auto look_up = load_driver();
  const auto find = [&](const char* name, int version) {
    void* function = nullptr;
    check(look_up(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr),
          "cuGetProcAddress");
    if (function == nullptr) throw std::runtime_error(std::string("the driver lacks ") + name);
    return function;
  };
#define TENON_FIND(name, version) \
  api.name = reinterpret_cast<PFN_##name##_v##version>(find(#name, version));
  TENON_CUDA_FUNCTIONS(TENON_FIND)
#undef TENON_FIND
  TENON_CU(cuInit, 0);
}

void fail(CUresult code, std::string_view operation) {
  const std::string text = std::string(operation) + ": " + describe(code);
  if (code == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemory(text);
  if (is_fatal(code)) throw DeviceLost(text);
  throw std::runtime_error(text);
}

}  // namespace tenon::cuda
