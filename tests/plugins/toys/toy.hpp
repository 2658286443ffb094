// A small backend whose memory the host cannot read, and the ways in which one can go wrong.
#pragma once

#include "tenon/plugin/backend.hpp"

namespace tenon::test {

enum class Flaw {
  none,
  throws_while_registering,
  registers_nothing,
  no_driver,
  no_devices,
  first_device_is_busy,
};

struct Toy {
  const char* name = "";
  DeviceKind kind = DeviceKind::accelerator;
  Flaw flaw = Flaw::none;
};

/// Registers a backend with two devices. It logs "driver started" at the level `warn`, if the
/// variable TOY_VERBOSE is set, when its devices are counted.
Status attach_toy(const Toy& toy, IHost& host, Message* message) noexcept;

}  // namespace tenon::test
