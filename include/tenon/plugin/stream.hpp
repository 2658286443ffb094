// Queues of work, which a device may offer as an extension.
//
// When queued work fails, the next call that waits for it reports that, once. An earlier wait on
// the same stream may do so instead. The core reuses memory after a wait or query that fails, so
// one may fail only when its work has ended or the device is lost.
#pragma once

#include <cstdint>

#include "tenon/plugin/abi.hpp"

namespace tenon {

/// A point in a stream. It may outlive the stream.
class IEvent {
 public:
  /// Blocks until the work before it is done.
  virtual Status wait(Message* message) noexcept = 0;

  /// Never blocks. Repeated calls alone must see the work finish.
  virtual Status query(bool* done, Message* message) noexcept = 0;

  /// Both are timed events of one device, and done.
  virtual Status seconds_since(IEvent* earlier, double* seconds, Message* message) noexcept = 0;

  /// May be null.
  virtual void* native_handle() noexcept = 0;

  /// Must not block. Streams that wait for the event go on doing so.
  virtual void release() noexcept = 0;

 protected:
  ~IEvent() = default;
};

/// Runs its work in order. Different streams are not ordered, except through `wait`.
class IStream {
 public:
  /// Blocks until the work queued so far is done.
  virtual Status synchronize(Message* message) noexcept = 0;

  /// Makes an event after the work queued so far.
  virtual Status record(bool timed, IEvent** event, Message* message) noexcept = 0;

  /// Holds later work back until `event`, without blocking. The event is this backend's; for
  /// another device's, this may decline.
  virtual Status wait(IEvent* event, Message* message) noexcept = 0;

  /// 0, unless the program is capturing the stream's work into a graph; then a number that differs
  /// for each capture. Meanwhile the core neither synchronizes the stream nor records an event on
  /// it, and `wait` may decline. Must be quick.
  virtual std::uint64_t capture_id() noexcept = 0;

  /// May be null.
  virtual void* native_handle() noexcept = 0;

  /// Must not block. Queued work still runs.
  virtual void release() noexcept = 0;

 protected:
  ~IStream() = default;
};

/// With this, every job names a stream. Without it, a job's stream is null, and all work is in one
/// order, which `IDevice::synchronize` waits for.
class IStreams {
 public:
  static constexpr const char* interface_name = "tenon.streams";
  static constexpr std::uint32_t interface_version = 1;

  /// A new stream if `borrowed` is null, and else one that queues on that native handle and leaves
  /// it alive when released. It may refuse to borrow, by declining or by giving null.
  virtual Status open_stream(void* borrowed, IStream** stream, Message* message) noexcept = 0;

 protected:
  ~IStreams() = default;
};

}  // namespace tenon
