// NVRTC or hiprtc, whose functions differ only in their prefix. Neither needs a driver.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gpu/driver.hpp"
#include "platform/library.hpp"

namespace tenon::cuda_hip {

/// Compiles for one architecture. Thread-safe.
class Compiler {
 public:
  struct Setup {
    platform::Library library;
    std::string prefix;   ///< As "nvrtc".
    std::string output;   ///< As "CUBIN" in nvrtcGetCUBIN.
    std::string release;  ///< As "NVRTC 13.0".
    std::vector<std::string> options;
  };

  explicit Compiler(Setup setup);

  static std::string_view prelude();

  /// Its release and options.
  const std::string& identity() const { return identity_; }

  std::string compile(const gpu::Program& program) const;

 private:
  Setup setup_;
  std::string identity_;
};

}  // namespace tenon::cuda_hip
