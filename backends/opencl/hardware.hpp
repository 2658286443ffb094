// Finding OpenCL's devices, and opening one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api.hpp"
#include "tenon/plugin/backend.hpp"
#include "tenon/plugin/identity.hpp"

namespace tenon::opencl {

/// Those of every platform, in the loader's order. This starts the drivers, and throws if there is
/// no device.
std::vector<cl_device_id> list_devices(IHost& host);

/// One device, with a context of its own.
struct Hardware {
  Hardware(cl_device_id device, std::int32_t device_index);

  template <class Value>
  Value info(cl_device_info name) const {
    return TENON_CL_QUERY(Value, clGetDeviceInfo, id, name);
  }

  CardId card_id() const;

  cl_device_id id;
  std::int32_t index;
  DeviceKind kind;
  bool shares_host_memory;  ///< No bus lies between the two.
  std::string description;
  std::string version;   ///< As "OpenCL 1.2".
  std::string identity;  ///< Changes with the device, its driver or its compiler.
  Owned<cl_context> context;
};

}  // namespace tenon::opencl
