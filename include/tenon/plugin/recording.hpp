// Replaying a sequence of jobs as one, since ABI 1.1. Without this extension of a device, the core
// keeps the jobs and submits them again one by one.
#pragma once

#include <cstdint>

#include "tenon/plugin/abi.hpp"
#include "tenon/plugin/stream.hpp"

namespace tenon {

/// Such as a CUDA graph or a command buffer. One thread gives it its jobs and calls `finish`. The
/// memory that the jobs name, their scratch memory too, stays valid for every replay. On a
/// device without streams, a replay may ask a job's `IScratch` for more, which then stays too.
class IRecording {
 public:
  /// A copy, fill or op that names this stream is checked and planned, and kept rather than run.
  /// One that declines leaves the recording as it was. The core only passes the stream on, even if
  /// the device has no `IStreams`, and calls none of its methods.
  virtual IStream* stream() noexcept = 0;

  /// After the last job. If it declines, the core releases the recording.
  virtual Status finish(Message* message) noexcept = 0;

  /// Runs the jobs in order, as one job on `stream`, and never declines. The core orders replays as
  /// it does any work that writes the same memory.
  virtual Status replay(IStream* stream, Message* message) noexcept = 0;

  /// Must not block, and may come before `finish`. Queued replays still run.
  virtual void release() noexcept = 0;

 protected:
  ~IRecording() = default;
};

class IRecorder {
 public:
  static constexpr const char* interface_name = "tenon.recorder";
  static constexpr std::uint32_t interface_version = 1;

  /// May decline.
  virtual Status begin(IRecording** recording, Message* message) noexcept = 0;

 protected:
  ~IRecorder() = default;
};

}  // namespace tenon
