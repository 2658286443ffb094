// What the command line asked for.
#pragma once

#include <optional>

#include "tenon/device.hpp"

namespace tenon::test {

/// The one that `--device` names. Never assume that the host can read its memory. Call it on the
/// test's own thread.
Device device_under_test();

/// The one that `--peer` names. Without one, the test case is reported as skipped.
std::optional<Device> peer_or_skip();

bool is_quick();

/// True under `--quick`, and the test case is then reported as skipped.
bool skips_large_case();

/// `usual`, or under `--quick` a small part of it.
int trials(int usual);

}  // namespace tenon::test
