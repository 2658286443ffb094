#include "compiler.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "library.hpp"

#define TENON_NVRTC(name, ...)                                                  \
  if (library.function<decltype(&(name))>(#name)(__VA_ARGS__) != NVRTC_SUCCESS) \
  throw std::runtime_error(#name " failed")

namespace tenon::cuda {
namespace {

cuda_hip::Compiler set_up(const platform::Library& library, int architecture) {
  int major = 0;
  int minor = 0;
  TENON_NVRTC(nvrtcVersion, &major, &minor);
  const std::string release = "NVRTC " + std::to_string(major) + '.' + std::to_string(minor);

  int count = 0;
  TENON_NVRTC(nvrtcGetNumSupportedArchs, &count);
  std::vector<int> rising(count);
  TENON_NVRTC(nvrtcGetSupportedArchs, rising.data());
  const auto newer = std::ranges::upper_bound(rising, architecture);
  if (newer == rising.begin()) {
    throw std::runtime_error(release + " cannot compile for sm_" + std::to_string(architecture));
  }
  const bool is_known = newer[-1] == architecture;
  const std::string target = (is_known ? "sm_" : "compute_") + std::to_string(newer[-1]);
  // Only what a kernel asks to have fused is.
  return cuda_hip::Compiler({library,
                             "nvrtc",
                             is_known ? "CUBIN" : "PTX",
                             release,
                             {"--gpu-architecture=" + target, "--fmad=false"}});
}

}  // namespace

cuda_hip::Compiler find_nvrtc(int driver_major, int architecture) {
  return newest_for_driver(driver_major, [&](const std::string& major) {
    return set_up(platform::Library::find({"libnvrtc.so." + major, "nvrtc64_" + major + "0_0.dll"}),
                  architecture);
  });
}

}  // namespace tenon::cuda
