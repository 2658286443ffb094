// Temporary memory for a transfer.
#pragma once

#include <cstddef>
#include <cstdint>

#include "transfer/job.hpp"

namespace tenon::detail {

/// From the device's current resource, so that limits and tracking see it. Not initialised.
class Scratch {
 public:
  Scratch(DeviceState& device, std::uint64_t bytes);

  /// On the host.
  explicit Scratch(std::uint64_t bytes) : Scratch(Device().state(), bytes) {}

  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { resource_->deallocate(handle_, bytes_, nullptr); }

  Location as(DType dtype, std::int64_t offset = 0) const {
    return {device_, resource_->traits(), dtype, handle_, offset};
  }

  /// Only on the host.
  unsigned char* bytes() const { return static_cast<unsigned char*>(handle_); }

 private:
  DeviceState* device_;
  ResourcePtr resource_;
  std::uint64_t bytes_;
  void* handle_;
};

}  // namespace tenon::detail
