#pragma once

#include <unistd.h>

#include <utility>

namespace tenon::io {

/// Owns a file descriptor, or -1.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~Descriptor() { reset(-1); }

  /// Takes the result of `open`, and returns whether that succeeded.
  bool reset(int descriptor) noexcept {
    if (descriptor_ >= 0) ::close(descriptor_);
    descriptor_ = descriptor;
    return descriptor >= 0;
  }

  int get() const noexcept { return descriptor_; }

 private:
  int descriptor_ = -1;
};

}  // namespace tenon::io
