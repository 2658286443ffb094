#include "hardware.hpp"

#include <CL/cl_ext.h>

#include <stdexcept>

namespace tenon::opencl {
namespace {

std::string platform_info(cl_platform_id platform, cl_platform_info name) {
  return TENON_CL_QUERY(std::string, clGetPlatformInfo, platform, name);
}

std::vector<cl_platform_id> list_platforms() {
  cl_uint count = 0;
  const cl_int code = clGetPlatformIDs(0, nullptr, &count);
  if (code != CL_PLATFORM_NOT_FOUND_KHR) check(code, "clGetPlatformIDs");
  if (count == 0) {
    throw std::runtime_error(
        "no OpenCL platform is installed: add your GPU's OpenCL driver, or PoCL for the processor");
  }
  std::vector<cl_platform_id> platforms(count);
  TENON_CL_CALL(clGetPlatformIDs, count, platforms.data(), nullptr);
  return platforms;
}

std::vector<cl_device_id> devices_of(cl_platform_id platform) {
  cl_uint count = 0;
  TENON_CL_CALL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  std::vector<cl_device_id> devices(count);
  TENON_CL_CALL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr);
  return devices;
}

/// A simulator may claim every type, and runs on the processor.
DeviceKind kind_of(cl_device_type type) {
  if ((type & CL_DEVICE_TYPE_CPU) != 0) return DeviceKind::cpu;
  return (type & CL_DEVICE_TYPE_GPU) != 0 ? DeviceKind::gpu : DeviceKind::accelerator;
}

}  // namespace

std::vector<cl_device_id> list_devices(IHost& host) {
  std::vector<cl_device_id> all;
  std::string problems;
  gpu::call_driver([&] {
    for (cl_platform_id platform : list_platforms()) {
      const std::string name = platform_info(platform, CL_PLATFORM_NAME);
      try {
        for (cl_device_id device : devices_of(platform)) all.push_back(device);
      } catch (const std::exception& error) {
        problems.append(problems.empty() ? "" : "; ");
        problems += "platform \"" + name + "\" has no device: " + error.what();
      }
    }
  });
  if (!problems.empty()) host.log(LogLevel::info, problems.c_str());
  if (all.empty()) throw std::runtime_error(problems);
  return all;
}

Hardware::Hardware(cl_device_id device, std::int32_t device_index)
    : id(device),
      index(device_index),
      kind(kind_of(info<cl_device_type>(CL_DEVICE_TYPE))),
      shares_host_memory(kind == DeviceKind::cpu ||
                         info<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE) {
  auto* const platform = info<cl_platform_id>(CL_DEVICE_PLATFORM);
  description =
      info<std::string>(CL_DEVICE_NAME) + " (" + platform_info(platform, CL_PLATFORM_NAME) + ")";

  // Its form is "OpenCL MAJOR.MINOR VENDOR'S TEXT".
  const auto full_version = info<std::string>(CL_DEVICE_VERSION);
  version = full_version.substr(0, full_version.find(' ', sizeof "OpenCL"));
  if (version == "OpenCL 1.0" || version == "OpenCL 1.1") {
    throw std::runtime_error(description + " has " + version + ", and Tenon needs 1.2");
  }
  identity = description + '\n' + full_version + '\n' + info<std::string>(CL_DRIVER_VERSION) +
             '\n' + platform_info(platform, CL_PLATFORM_VERSION) + '\n';

  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                              reinterpret_cast<cl_context_properties>(platform), 0};
  context = TENON_CL_CREATE(clCreateContext, properties, 1, &id, nullptr, nullptr);
}

CardId Hardware::card_id() const {
  // A driver that lacks cl_khr_device_uuid or cl_khr_pci_bus_info refuses the query.
  CardId card;
  clGetDeviceInfo(id, CL_DEVICE_UUID_KHR, sizeof card.uuid, card.uuid, nullptr);
  cl_device_pci_bus_info_khr pci{};
  if (clGetDeviceInfo(id, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof pci, &pci, nullptr) == CL_SUCCESS) {
    card.pci_domain = static_cast<std::int32_t>(pci.pci_domain);
    card.pci_bus = static_cast<std::int32_t>(pci.pci_bus);
    card.pci_device = static_cast<std::int32_t>(pci.pci_device);
  }
  return card;
}

}  // namespace tenon::opencl
