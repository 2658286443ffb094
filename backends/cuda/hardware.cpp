#include "hardware.hpp"

#include "scopes.hpp"

namespace tenon::cuda {

CUcontext retain_primary_context(CUdevice device) {
  const RelaxedCapture relaxed;
  CUcontext context = nullptr;
  TENON_CU(cuDevicePrimaryCtxRetain, &context, device);
  return context;
}

CUdevice device_at(std::int32_t index) {
  CUdevice device = 0;
  TENON_CU(cuDeviceGet, &device, index);
  return device;
}

Hardware::Hardware(std::int32_t device_index)
    : index(device_index),
      id(device_at(index)),
      architecture(10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                   attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)),
      instruction_set("sm_" + std::to_string(architecture)) {
  char name[256] = {};
  TENON_CU(cuDeviceGetName, name, sizeof name - 1, id);
  description = name;
  TENON_CU(cuDeviceTotalMem, &memory_bytes, id);
  context = retain_primary_context(id);
}

int Hardware::attribute(CUdevice_attribute name) const {
  int value = 0;
  TENON_CU(cuDeviceGetAttribute, &value, name, id);
  return value;
}

}  // namespace tenon::cuda
