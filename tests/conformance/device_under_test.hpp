#pragma once

#include "tenon/device.hpp"

namespace tenon::test {

/// The one that `--device` names. Never assume that the host can read its memory.
Device device_under_test();

}  // namespace tenon::test
