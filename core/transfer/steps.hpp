// The steps that routes are made of. Each is one command, on its device's current stream.
// None is recorded: a replay takes the route again.
#pragma once

#include "command/bytes.hpp"
#include "command/copy.hpp"

namespace tenon::detail {

/// For a copy that writes whole bytes. False if `device` declines.
inline bool try_copy(DeviceState& device, const CopyCommand& copy) {
  return run_now(device, copy, "copy");
}

/// As `try_copy`, for plain bytes between two devices of one backend.
bool try_peer_copy(const CopyCommand& copy);

/// For a copy that writes whole bytes, between host-accessible memory. Waits for queued work first.
void copy_on_host(const CopyCommand& copy);

void transfer(const HostTransferCommand& command);

}  // namespace tenon::detail
