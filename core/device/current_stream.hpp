// The streams that a thread has put in scope.
#pragma once

#include <memory>

#include "device/device_state.hpp"

namespace tenon::detail {

/// The thread's innermost scoped stream of `device`, or else its default one.
const std::shared_ptr<Timeline>& current_stream(DeviceState& device);

/// Null for the cpu, which queues nothing.
inline Timeline* queue_of(DeviceState& device) {
  return device.is_host ? nullptr : current_stream(device).get();
}

}  // namespace tenon::detail
