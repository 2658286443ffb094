// Handing one job to a backend, in order with the other uses of its memory.
#pragma once

#include "transfer/job.hpp"

namespace tenon::detail {

/// Has `device` run a job that writes whole bytes, on its current stream. False if it declines.
bool try_copy(DeviceState& device, const Job& job);

/// As `try_copy`, for a job whose source is one `FillJob::value` in host memory.
bool try_fill(DeviceState& device, const Job& job);

/// As `try_copy`, for plain bytes between two devices of one backend.
bool try_peer_copy(const Job& job);

/// For a job that writes whole bytes, between host-accessible memory. Waits for queued work first.
void copy_on_host(const Job& job);

enum class Direction { upload, download };

/// Orders `queue` after the earlier uses of both ends, and records the new ones when it ends.
class Submission {
 public:
  /// A null `queue` is the host. `read` may be null.
  Submission(Timeline* queue, Storage* read, Storage& written)
      : queue_(queue), read_(read), written_(written) {
    if (queue != nullptr) queue->device.require_alive();
    if (read != nullptr) read->usage.order(queue, Access::read);
    written.usage.order(queue, Access::write);
  }
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission() {
    if (queue_ == nullptr) return;
    const Ticket ticket = queue_->submit();
    if (read_ != nullptr) read_->usage.record(*queue_, ticket, Access::read);
    written_.usage.record(*queue_, ticket, Access::write);
  }

  IStream* stream() const { return queue_ != nullptr ? queue_->stream() : nullptr; }

 private:
  Timeline* queue_;
  Storage* read_;
  Storage& written_;
};

/// Queues byte copies between a device's memory and host-accessible memory, on its current stream.
class ByteTransfers {
 public:
  ByteTransfers(Direction direction, Storage& remote, Storage& local);

  void queue(ByteRange remote_bytes, std::int64_t local_offset) const;

 private:
  Direction direction_;
  Storage& remote_;
  Storage& local_;
  Submission submission_;
};

}  // namespace tenon::detail
