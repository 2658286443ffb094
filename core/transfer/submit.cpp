#include "transfer/submit.hpp"

#include <cstring>

#include "device/current_stream.hpp"
#include "support/errors.hpp"

namespace tenon::detail {
namespace {

Elements elements_of(const Side& side) {
  return {side.dtype, side.storage->handle, side.offset, side.strides.data()};
}

}  // namespace

bool try_copy(DeviceState& device, const Job& job) {
  const Submission submission(queue_of(device), job.source.storage, *job.destination.storage);
  const CopyJob copy{.clamp = job.clamp,
                     .shape = {job.rank, job.extents.data()},
                     .source = elements_of(job.source),
                     .destination = elements_of(job.destination),
                     .stream = submission.stream()};
  plugin::Reply reply;
  return device.check(device.transfer.copy(&copy, reply.message()), reply, "copy on");
}

bool try_fill(DeviceState& device, const Job& job) {
  const Submission submission(queue_of(device), nullptr, *job.destination.storage);
  FillJob fill{.shape = {job.rank, job.extents.data()},
               .destination = elements_of(job.destination),
               .stream = submission.stream()};
  std::memcpy(fill.value, job.source.storage->handle, sizeof fill.value);
  plugin::Reply reply;
  return device.check(device.transfer.fill(&fill, reply.message()), reply, "fill on");
}

bool try_peer_copy(const Job& job) {
  Storage& source = *job.source.storage;
  Storage& destination = *job.destination.storage;
  source.device.require_alive();
  const Submission submission(queue_of(destination.device), &source, destination);
  const ByteRange read = job.reach(job.source);
  PeerJob peer;
  peer.source_device = source.device.index;
  peer.source = source.handle;
  peer.source_offset = read.begin;
  peer.destination = destination.handle;
  peer.destination_offset = job.reach(job.destination).begin;
  peer.bytes = read.size();
  peer.stream = submission.stream();
  plugin::Reply reply;
  return destination.device.check(
      destination.device.transfer.copy_from_peer(&peer, reply.message()), reply, "peer copy to");
}

void copy_on_host(const Job& job) {
  job.source.storage->wait_for_host(Access::read);
  job.destination.storage->wait_for_host(Access::write);
  if (!try_copy(Device().state(), job)) {
    fail<std::runtime_error>("copy: the cpu backend declined {} to {}", name_of(job.source.dtype),
                             name_of(job.destination.dtype));
  }
}

ByteTransfers::ByteTransfers(Direction direction, Storage& remote, Storage& local)
    : direction_(direction),
      remote_(remote),
      local_(local),
      submission_(queue_of(remote.device), direction == Direction::upload ? &local : &remote,
                  direction == Direction::upload ? remote : local) {}

void ByteTransfers::queue(ByteRange remote_bytes, std::int64_t local_offset) const {
  ByteJob job;
  job.host = static_cast<unsigned char*>(local_.handle) + local_offset;
  job.memory = remote_.handle;
  job.byte_offset = remote_bytes.begin;
  job.bytes = remote_bytes.size();
  job.stream = submission_.stream();
  DeviceState& device = remote_.device;
  plugin::Reply reply;
  const bool up = direction_ == Direction::upload;
  const char* const operation = up ? "upload to" : "download from";
  const Status status = up ? device.transfer.upload(&job, reply.message())
                           : device.transfer.download(&job, reply.message());
  if (!device.check(status, reply, operation)) {
    fail<std::runtime_error>("{} {}: the backend declined, which it must not", operation,
                             device.name);
  }
}

}  // namespace tenon::detail
