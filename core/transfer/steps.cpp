#include "transfer/steps.hpp"

#include "support/errors.hpp"

namespace tenon::detail {

bool try_peer_copy(const CopyCommand& copy) {
  copy.source.storage->device.require_alive();
  const PeerCommand command{copy.source.storage, copy.bytes(copy.source), copy.destination.storage,
                            copy.bytes(copy.destination).begin};
  return run_now(command.destination->device, command, "peer copy", "to");
}

void copy_on_host(const CopyCommand& copy) {
  if (!try_copy(Device().state(), copy)) {
    fail<std::runtime_error>("copy: the cpu backend declined {} to {}", name_of(copy.source.dtype),
                             name_of(copy.destination.dtype));
  }
}

void transfer(const HostTransferCommand& command) {
  DeviceState& device = command.remote->device;
  const bool uploads = command.direction == Direction::upload;
  const char* const operation = uploads ? "upload" : "download";
  const char* const preposition = uploads ? "to" : "from";
  if (!run_now(device, command, operation, preposition)) {
    fail<std::runtime_error>("{} {} {}: the backend declined, which it must not", operation,
                             preposition, device.name);
  }
}

}  // namespace tenon::detail
