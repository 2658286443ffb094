// Finding ROCm's libraries.
#pragma once

#include <string>
#include <vector>

namespace tenon::hip {

/// The names of `library`, as "hiprtc", on Linux. Not every installer tells the loader of ROCm.
inline std::vector<std::string> linux_names(const std::string& library, int major) {
  const std::string file = "lib" + library + ".so." + std::to_string(major);
  return {file, "/opt/rocm/lib/" + file};
}

}  // namespace tenon::hip
