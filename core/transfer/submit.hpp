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

/// Orders `queue` after the earlier uses of a job's memory, and records the new ones when it ends.
class Submission {
 public:
  /// A null `queue` is the host. `read` may be null.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only `count_` uses are read.
  Submission(Timeline* queue, Storage* read, Storage& written) : queue_(queue) {
    if (queue != nullptr) queue->device.require_alive();
    if (read != nullptr) add(*read, Access::read);
    add(written, Access::write);
  }
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission() {
    if (queue_ == nullptr) return;
    const Ticket ticket = queue_->submit();
    for (int i = 0; i < count_; ++i)
      uses_[i].storage->usage.record(*queue_, ticket, uses_[i].access);
  }

  /// Before the job is queued.
  void add(Storage& storage, Access access) {
    storage.usage.order(queue_, access);
    if (queue_ != nullptr) uses_[count_++] = {&storage, access};
  }

  IStream* stream() const { return queue_ != nullptr ? queue_->stream() : nullptr; }

 private:
  struct Operand {
    Storage* storage;
    Access access;
  };

  Timeline* queue_;
  int count_ = 0;
  Operand uses_[1 + most_program_inputs];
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
