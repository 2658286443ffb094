// NVRTC, loaded at run time. It needs no driver.
#pragma once

#include <nvrtc.h>

#include <string>
#include <string_view>

#include "gpu/driver.hpp"
#include "library.hpp"

namespace tenon::cuda {

/// Compiles for one architecture. Thread-safe.
class Compiler {
 public:
  /// Takes the newest NVRTC whose code suits both the driver, of CUDA `driver_major`, and
  /// `architecture`, as 90. Throws `std::runtime_error` if there is none.
  static Compiler find(int driver_major, int architecture);

  static std::string_view prelude();

  /// Its version and options.
  const std::string& identity() const { return identity_; }

  /// A cubin, or PTX for the driver to finish if the card is newer than this NVRTC.
  std::string compile(const gpu::Program& program) const;

 private:
  Compiler(int major, int architecture);

  void check(nvrtcResult code, std::string_view operation) const;

  Library library_;
  bool makes_cubin_ = false;
  std::string target_;  ///< As an option.
  std::string identity_;
};

}  // namespace tenon::cuda
