#include "compiler.hpp"

#include <bit>

#include "library.hpp"

namespace tenon::hip {

cuda_hip::Compiler find_hiprtc(int version, const std::string& target, int wavefront_size) {
  const int major = version / 10'000'000;
  const int minor = version / 100'000 % 100;
  std::vector<std::string> names = linux_names("hiprtc", major);
  names.push_back("hiprtc0" + std::to_string(100 * major + minor) + ".dll");
  const int warp_bits = std::countr_zero(static_cast<unsigned>(wavefront_size));
  // The release is the runtime's, because hiprtcVersion gives 9.0 in all of them.
  return cuda_hip::Compiler({platform::Library::find(names),
                             "hiprtc",
                             "Code",
                             "hiprtc " + std::to_string(version),
                             {"--offload-arch=" + target, "-O3", "-ffp-contract=off",
                              "-DTENON_WARP_BITS=" + std::to_string(warp_bits)}});
}

}  // namespace tenon::hip
