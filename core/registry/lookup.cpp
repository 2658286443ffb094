// The parts of device.hpp that find devices by name.
#include <atomic>

#include "device/device_state.hpp"
#include "tenon/registry.hpp"

namespace tenon {

Device::Device() {
  static std::atomic<detail::DeviceState*> host{nullptr};
  state_ = host.load(std::memory_order_acquire);
  if (state_ == nullptr) host = state_ = &device(detail::host_backend).state();
}

Device::Device(std::string_view name) : Device(device(name)) {}

Device device(std::string_view name) { return DeviceRegistry::instance().device(name); }
std::vector<Device> devices() { return DeviceRegistry::instance().devices(); }
int device_count(std::string_view backend) {
  return DeviceRegistry::instance().device_count(backend);
}

void release_cached() {
  for (const Device open : DeviceRegistry::instance().open_devices()) open.release_cached();
}

}  // namespace tenon
