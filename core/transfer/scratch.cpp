#include "transfer/scratch.hpp"

namespace tenon::detail {

Scratch::Scratch(DeviceState& device, std::uint64_t bytes)
    : device_(&device),
      resource_(device.resource()),
      bytes_(bytes),
      handle_(device.allocate(*resource_, bytes, false).handle) {}

}  // namespace tenon::detail
