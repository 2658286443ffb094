// Copies of plain bytes to or from another memory.
#pragma once

#include <cstdint>

#include "command/submit.hpp"
#include "storage/location.hpp"

namespace tenon::detail {

enum class Direction { upload, download };

/// Between a device's memory and host-accessible memory.
struct HostTransferCommand {
  void for_each_operand(auto visit) const {
    const bool uploads = direction == Direction::upload;
    visit(uploads ? *local : *remote, Access::read);
    visit(uploads ? *remote : *local, Access::write);
  }

  Work work() const { return {static_cast<double>(remote_bytes.size())}; }

  Status run(DeviceState& device, const JobContext& context, Message* message) const {
    const ByteJob job{.host = static_cast<unsigned char*>(local->handle) + local_offset,
                      .memory = remote->handle,
                      .byte_offset = static_cast<std::uint64_t>(remote_bytes.begin),
                      .bytes = static_cast<std::uint64_t>(remote_bytes.size()),
                      .stream = context.stream};
    return direction == Direction::upload ? device.transfer.upload(&job, message)
                                          : device.transfer.download(&job, message);
  }

  Direction direction;
  Storage* remote;
  ByteRange remote_bytes;
  Storage* local;
  std::int64_t local_offset;
};

/// Between two devices of one backend. The destination's device runs it.
struct PeerCommand {
  void for_each_operand(auto visit) const {
    visit(*source, Access::read);
    visit(*destination, Access::write);
  }

  Work work() const { return {static_cast<double>(source_bytes.size())}; }

  Status run(DeviceState& device, const JobContext& context, Message* message) const {
    const PeerJob job{.source_device = source->device.index,
                      .source = source->handle,
                      .source_offset = static_cast<std::uint64_t>(source_bytes.begin),
                      .destination = destination->handle,
                      .destination_offset = static_cast<std::uint64_t>(destination_offset),
                      .bytes = static_cast<std::uint64_t>(source_bytes.size()),
                      .stream = context.stream};
    return device.transfer.copy_from_peer(&job, message);
  }

  Storage* source;
  ByteRange source_bytes;
  Storage* destination;
  std::int64_t destination_offset;
};

}  // namespace tenon::detail
