// What an opencl device offers to programs that call OpenCL themselves.
#pragma once

#include <cstdint>

namespace tenon {

/// Ask for it with `device.extension<IOpenCL>()`. Both handles live until the process ends.
class IOpenCL {
 public:
  static constexpr const char* interface_name = "tenon.opencl";
  static constexpr std::uint32_t interface_version = 1;

  /// The `cl_context` of all the device's buffers, queues and events. It has no other device.
  virtual void* context() noexcept = 0;

  /// The `cl_device_id`.
  virtual void* device_id() noexcept = 0;

 protected:
  ~IOpenCL() = default;
};

}  // namespace tenon
