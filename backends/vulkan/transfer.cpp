#include "transfer.hpp"

#include <algorithm>
#include <cstring>

#include "stream.hpp"

namespace tenon::vulkan {
namespace {

constexpr std::uint64_t max_staged_bytes = 8 << 20;

void queue_copy(IStream* stream, Location source, Location destination, std::uint64_t bytes) {
  const auto record = [&](Commands& commands) { commands.copy(source, destination, bytes); };
  Stream::of(stream).add(std::cref(record));
}

/// Leaves a failure for the stream's next wait.
void drain(IStream* stream) {
  Timeline& timeline = RunningStream::timeline_of(stream);
  timeline.wait_for(timeline.flush());
}

}  // namespace

void Transfer::copy_bytes(const gpu::ByteCopy& copy) {
  queue_copy(copy.stream, device_.at(copy.source, copy.source_offset, copy.bytes),
             device_.at(copy.destination, copy.destination_offset, copy.bytes), copy.bytes);
}

void Transfer::transfer(const ByteJob& job, bool is_upload) {
  const Location remote = device_.at(job.memory, job.byte_offset, job.bytes);
  const auto copy_on_device = [&](Location staged, std::uint64_t done, std::uint64_t bytes) {
    const Location other{remote.block, remote.offset + done};
    queue_copy(job.stream, is_upload ? staged : other, is_upload ? other : staged, bytes);
  };
  if (const std::optional<Location> pinned = pinned_.find(job.host, 0, job.bytes)) {
    return copy_on_device(*pinned, 0, job.bytes);
  }
  auto* const host = static_cast<std::byte*>(job.host);
  drain(job.stream);
  if (remote.block->host != nullptr && (is_upload || remote.block->is_cached)) {
    std::memcpy(is_upload ? remote.host() : host, is_upload ? host : remote.host(), job.bytes);
    return;
  }
  // The core has a ring of its own for a card across a bus, so this is rare.
  const std::shared_ptr<void> stage =
      pinned_.allocate_shared(std::min(job.bytes, max_staged_bytes));
  for (std::uint64_t done = 0; done < job.bytes; done += max_staged_bytes) {
    const std::uint64_t bytes = std::min(job.bytes - done, max_staged_bytes);
    if (is_upload) std::memcpy(stage.get(), host + done, bytes);
    copy_on_device(pinned_.at(stage.get()), done, bytes);
    drain(job.stream);
    if (!is_upload) std::memcpy(host + done, stage.get(), bytes);
  }
}

}  // namespace tenon::vulkan
