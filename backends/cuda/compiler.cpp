#include "compiler.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <vector>

#define TENON_NVRTC_FUNCTION(name) library_.function<decltype(&(name))>(#name)
#define TENON_NVRTC(name, ...) check(TENON_NVRTC_FUNCTION(name)(__VA_ARGS__), #name)

namespace tenon::cuda {
namespace {

// Only what a kernel asks to have fused is.
constexpr const char* no_contraction = "--fmad=false";

constexpr gpu::SourceFile prelude_file[] = {
#include "embedded/prelude.inc"
};

}  // namespace

Compiler Compiler::find(int driver_major, int architecture) {
  return newest_for_driver(driver_major, [&](int major) { return Compiler(major, architecture); });
}

std::string_view Compiler::prelude() { return prelude_file[0].text; }

Compiler::Compiler(int major, int architecture) : library_("libnvrtc.so." + std::to_string(major)) {
  int minor = 0;
  TENON_NVRTC(nvrtcVersion, &major, &minor);
  const std::string name = "NVRTC " + std::to_string(major) + '.' + std::to_string(minor);

  int count = 0;
  TENON_NVRTC(nvrtcGetNumSupportedArchs, &count);
  std::vector<int> rising(count);
  TENON_NVRTC(nvrtcGetSupportedArchs, rising.data());
  const auto newer = std::ranges::upper_bound(rising, architecture);
  if (newer == rising.begin()) {
    throw std::runtime_error(name + " cannot compile for sm_" + std::to_string(architecture));
  }
  makes_cubin_ = newer[-1] == architecture;
  target_ = (makes_cubin_ ? "--gpu-architecture=sm_" : "--gpu-architecture=compute_") +
            std::to_string(newer[-1]);
  identity_ = name + ' ' + target_ + ' ' + no_contraction;
}

void Compiler::check(nvrtcResult code, std::string_view operation) const {
  if (code == NVRTC_SUCCESS) return;
  throw std::runtime_error(std::string(operation) + ": " +
                           TENON_NVRTC_FUNCTION(nvrtcGetErrorString)(code));
}

std::string Compiler::compile(const gpu::Program& program) const {
  nvrtcProgram handle = nullptr;
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(
      &handle, TENON_NVRTC_FUNCTION(nvrtcDestroyProgram));
  TENON_NVRTC(nvrtcCreateProgram, &handle, program.text.c_str(), program.entry.c_str(), 0, nullptr,
              nullptr);
  const char* const options[] = {target_.c_str(), no_contraction};
  const nvrtcResult code = TENON_NVRTC_FUNCTION(nvrtcCompileProgram)(handle, 2, options);
  std::size_t size = 0;
  if (code != NVRTC_SUCCESS) {
    TENON_NVRTC(nvrtcGetProgramLogSize, handle, &size);
    std::string log(size, '\0');
    TENON_NVRTC(nvrtcGetProgramLog, handle, log.data());
    throw gpu::CompileError("nvrtcCompileProgram of " + program.description + ": " +
                                TENON_NVRTC_FUNCTION(nvrtcGetErrorString)(code),
                            log);
  }
  makes_cubin_ ? TENON_NVRTC(nvrtcGetCUBINSize, handle, &size)
               : TENON_NVRTC(nvrtcGetPTXSize, handle, &size);
  std::string binary(size, '\0');
  makes_cubin_ ? TENON_NVRTC(nvrtcGetCUBIN, handle, binary.data())
               : TENON_NVRTC(nvrtcGetPTX, handle, binary.data());
  return binary;
}

}  // namespace tenon::cuda
