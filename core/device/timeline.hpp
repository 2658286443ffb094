// A stream, as the core keeps track of it.
//
// Each piece of queued work takes a ticket, and storage remembers the tickets of its uses. Events
// are recorded only when another stream, or a deferred release, needs one. Waits here keep a
// failure rather than throw it, so that destructors can wait too; `throw_failure` reports it.
//
// While a program captures a stream into a graph, nothing can be learnt about its work. Waits that
// cannot throw then return with the work unfinished.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <unordered_map>

#include "device/queued_ops.hpp"
#include "tenon/plugin/errors.hpp"
#include "tenon/plugin/memory.hpp"
#include "tenon/plugin/stream.hpp"

namespace tenon::detail {

class DeviceState;
class Timeline;

using Ticket = std::uint64_t;

/// Stands after all the work of a timeline up to a ticket.
class Marker {
 public:
  Marker(Timeline& owner, Ticket last, bool is_timed)
      : timeline(owner), ticket(last), timed(is_timed) {}
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker() {
    if (event != nullptr) event->release();
  }

  void wait() const noexcept;

  /// Never blocks.
  bool poll() const noexcept;

  Timeline& timeline;
  const Ticket ticket;
  const bool timed;
  IEvent* event = nullptr;   ///< Null if the work was done when the marker was made, or captured.
  bool is_captured = false;  ///< Made during a capture. A later marker answers for it.
  std::chrono::steady_clock::time_point host_time;
};

using MarkerPtr = std::shared_ptr<const Marker>;

/// Never destroyed, so that anything may point to it. When its stream is released and its work is
/// done, it serves a later stream, and its tickets go on counting.
class Timeline final : public IWorkQueue {
 public:
  explicit Timeline(DeviceState& owner) : device(owner) {}

  DeviceState& device;

  /// For whoever holds a handle to the stream. Null on a device without streams.
  IStream* stream() const noexcept { return stream_; }

  /// Takes on `stream` if the last one has been released and its work is done.
  bool try_bind(IStream* stream) noexcept;

  /// Releases the stream, leaving an event to stand in for it.
  void unbind() noexcept;

  /// Call this after queueing.
  Ticket submit() noexcept { return submitted_.fetch_add(1, std::memory_order_acq_rel) + 1; }

  /// The same for an op, which a failure then names. `operation` is a literal.
  Ticket submit(const char* operation, bool checks_indices) noexcept;

  /// For work that may have been queued at any time before now, by a caller that may have no
  /// handle.
  Ticket submit_foreign() noexcept;

  /// After everything queued so far, Tenon's or not. Without events, it waits for that.
  MarkerPtr mark(bool timed = false);

  /// Reuses the latest marker if that is late enough.
  MarkerPtr marker_after(Ticket ticket);

  /// Holds this stream's later work back until `marker`, or else blocks. A wait for that later work
  /// also meets a failure before the marker.
  void order_after(const MarkerPtr& marker);
  void order_after(Timeline& other, Ticket ticket);

  /// Waits for everything queued so far, Tenon's or not.
  void drain() noexcept;

  /// As `wait_for`, but it throws during a capture.
  void await(Ticket ticket);

  bool is_capturing() noexcept;

  /// Throws during a capture. `action` completes "cannot ...".
  void refuse_capture(const char* action) {
    if (is_capturing()) throw_capturing(action);
  }

  /// As if a wait for `ticket` were to fail, unless that has passed.
  void report_failure(Ticket ticket, const char* reason) noexcept;

  /// Throws, once, the first failure that a wait has seen. A lost device always throws.
  void throw_failure();

  /// Whether a failure that `throw_failure` would throw may lie in the work up to `ticket`.
  bool may_have_failed(Ticket ticket) const noexcept { return ticket >= first_suspect_; }

  Ticket position() const noexcept override { return submitted_.load(std::memory_order_acquire); }
  bool has_passed(Ticket ticket) const noexcept override {
    return completed_.load(std::memory_order_acquire) >= ticket;
  }
  void wait_for(Ticket ticket) noexcept override;
  void* native_handle() noexcept override;

 private:
  friend Marker;

  struct Failure {
    Status status;
    plugin::Reply reply;
  };

  /// Another timeline's marker that the work from `ticket` on waits for.
  struct Dependency {
    Ticket ticket;
    MarkerPtr marker;
  };

  static constexpr Ticket no_suspect = std::numeric_limits<Ticket>::max();

  /// Notes that a wait for `ticket` has returned. Failed work is finished too.
  void finished(Ticket ticket, Status status, plugin::Reply& reply) noexcept;
  MarkerPtr record(bool timed);
  [[noreturn]] void throw_capturing(const char* action) const;
  MarkerPtr latest();
  bool already_waits_for(const Timeline& other, Ticket ticket);
  bool can_wait_for(const Timeline& other) const noexcept;
  void add_dependency(MarkerPtr marker);

  /// Waits for the dependencies up to `ticket`, and takes on their failures.
  void settle_dependencies(Ticket ticket) noexcept;

  /// With `mutex_` held.
  void suspect_unfinished_work() noexcept;

  std::atomic<Ticket> submitted_{0};
  std::atomic<Ticket> completed_{0};

  // Shared by threads that use the stream without a handle to it, so that `unbind` waits for them.
  std::shared_mutex binding_;
  IStream* stream_ = nullptr;
  bool released_ = false;  ///< And `latest_` stands in for it.
  std::uint64_t capture_when_bound_ = 0;

  std::mutex mutex_;
  MarkerPtr latest_;
  std::unordered_map<const Timeline*, Ticket> waits_for_;
  std::deque<Dependency> dependencies_;
  QueuedOps queued_ops_;
  std::optional<Failure> failure_;
  Timeline* failed_dependency_ = nullptr;
  std::atomic<Ticket> first_suspect_{no_suspect};
};

}  // namespace tenon::detail
