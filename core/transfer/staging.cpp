#include "transfer/staging.hpp"

#include <fmt/format.h>

#include "tenon/plugin/errors.hpp"
#include "transfer/nibbles.hpp"
#include "transfer/scratch.hpp"

namespace tenon::detail {
namespace {

enum class Direction { upload, download };

/// Queues a copy between `range` of a device's memory and `host`.
void queue_bytes(Direction direction, const Location& remote, ByteRange range, void* host) {
  ByteJob job;
  job.host = host;
  job.memory = remote.memory;
  job.byte_offset = range.begin;
  job.bytes = range.size();
  ITransferOps& transfer = remote.device->transfer;
  plugin::Reply reply;
  const bool up = direction == Direction::upload;
  const Status status =
      up ? transfer.upload(&job, reply.message()) : transfer.download(&job, reply.message());
  if (status == Status::ok) return;
  remote.device->drain();  // Earlier parts may still use host memory that is about to be freed.
  reply.raise(status,
              fmt::format("{} {}: ", up ? "upload to" : "download from", remote.device->name));
}

/// A host copy of the bytes that one side of a job spans.
class Mirror {
 public:
  Mirror(const Job& job, const Side& side)
      : remote_(side), range_(job.reach(side)), scratch_(range_.size()) {}

  Location location() const {
    const std::int64_t skipped =
        is_packed(remote_.dtype) ? 2 * range_.begin : range_.begin / byte_of(remote_.dtype, 1);
    return scratch_.as(remote_.dtype, remote_.offset - skipped);
  }

  void download() const {
    queue_bytes(Direction::download, remote_, range_, scratch_.bytes());
    remote_.device->synchronize();
  }

  /// Only the bytes that hold destination elements: others may be writing to the rest.
  void upload(const Job& job) const {
    job.for_each_destination_run([&](std::int64_t position, std::int64_t count) {
      const ByteRange run = bytes_of(remote_.dtype, position, position + count - 1);
      queue_bytes(Direction::upload, remote_, run, scratch_.bytes() + (run.begin - range_.begin));
    });
    remote_.device->synchronize();
  }

 private:
  Location remote_;
  ByteRange range_;
  Scratch scratch_;
};

bool is_byte_copy(const Job& job) {
  return job.source.dtype == job.destination.dtype && !job.clamp && job.is_dense(job.source) &&
         job.is_dense(job.destination) && job.writes_whole_bytes() &&
         (!is_packed(job.source.dtype) || job.source.offset % 2 == 0);
}

void copy_bytes(const Job& job, Direction direction, const Side& remote, const Side& local) {
  local.device->wait_for_host_access(*local.traits);
  queue_bytes(direction, remote, job.reach(remote),
              static_cast<unsigned char*>(local.memory) + job.reach(local).begin);
  remote.device->synchronize();
}

[[gnu::noinline]] void copy_with_mirror(const Job& job) {
  const bool reads_host = job.source.traits->host_accessible;
  if (is_byte_copy(job) && (reads_host || job.destination.traits->host_accessible)) {
    return reads_host ? copy_bytes(job, Direction::upload, job.destination, job.source)
                      : copy_bytes(job, Direction::download, job.source, job.destination);
  }
  if (!reads_host) {
    const Mirror source(job, job.source);
    source.download();
    return copy_through_host(job.from(source.location(), job.source.strides));
  }
  const Mirror destination(job, job.destination);
  if (!job.writes_whole_bytes()) destination.download();
  copy_through_host(job.to(destination.location(), job.destination.strides));
  destination.upload(job);
}

}  // namespace

void copy_through_host(const Job& job) {
  const Side& source = job.source;
  const Side& destination = job.destination;
  if (!source.traits->host_accessible || !destination.traits->host_accessible) {
    return copy_with_mirror(job);
  }
  source.device->wait_for_host_access(*source.traits);
  destination.device->wait_for_host_access(*destination.traits);
  return job.writes_whole_bytes() ? copy_on_host(job) : merge_nibbles_on_host(job);
}

}  // namespace tenon::detail
