// Streams and events. Tenon orders the uses of a tensor by itself; these are for overlap and
// timing.
#pragma once

#include <memory>
#include <utility>

#include "tenon/device.hpp"
#include "tenon/export.hpp"

namespace tenon {

namespace detail {
class Timeline;
class Marker;

struct ScopeLink {
  const std::shared_ptr<Timeline>* timeline;
  const ScopeLink* outer;
};
}  // namespace detail

/// A shared handle to a point in a stream.
class TENON_API Event {
 public:
  /// One that is already done.
  Event() noexcept = default;
  explicit Event(std::shared_ptr<const detail::Marker> marker) noexcept
      : marker_(std::move(marker)) {}

  /// Blocks until the work before it is done, and throws if any of it failed. Like any wait, it may
  /// also cover later work on the same stream.
  void wait() const;

  /// Never blocks.
  bool done() const;

  /// Waits for both, which must be timed events of one device.
  double seconds_since(const Event& earlier) const;

  /// For a kernel of your own whose failure the driver cannot see. Unless Tenon already knows that
  /// the work before this event is done, the next wait for it throws `reason`, as does one that is
  /// under way on another thread.
  void report_failure(const char* reason) const noexcept;

  /// The backend's own event, such as a `cl_event`, or null.
  void* native_handle() const noexcept;

  const std::shared_ptr<const detail::Marker>& marker() const noexcept { return marker_; }

 private:
  std::shared_ptr<const detail::Marker> marker_;
};

struct EventOptions {
  bool timed = false;
};

/// A shared handle to an ordered queue of a device. Queued work outlives the last handle. All the
/// streams of a device that has none of its own, such as the cpu, are the same one.
class TENON_API Stream {
 public:
  /// No stream. As an argument, it means the device's current one.
  Stream() noexcept = default;

  /// A new stream.
  explicit Stream(Device device);

  /// Queues on a stream of your own, such as a `cl_command_queue`. Tenon does not touch it once the
  /// last handle is gone.
  static Stream borrow(Device device, void* native_handle);

  /// The thread's innermost `StreamScope` for `device`, or else the device's default stream.
  static Stream current(Device device);
  static Stream default_of(Device device);

  bool defined() const noexcept { return timeline_ != nullptr; }
  Device device() const;

  /// Blocks until the work queued so far is done, and throws if any of it failed.
  void synchronize() const;

  /// On a device that has no streams of its own, this waits for the queued work.
  Event record(EventOptions options = {}) const;

  /// Holds later work back until `event`. It blocks only if the backend cannot wait for it.
  void wait(const Event& event) const;

  /// Null on a device that has no streams of its own.
  void* native_handle() const;

  detail::Timeline& timeline() const;

  friend bool operator==(const Stream&, const Stream&) = default;

 private:
  friend class StreamScope;
  explicit Stream(std::shared_ptr<detail::Timeline> timeline) noexcept
      : timeline_(std::move(timeline)) {}

  std::shared_ptr<detail::Timeline> timeline_;
};

/// While it lives, this thread's work on the stream's device goes to that stream. Scopes nest, and
/// must end in reverse order on the thread that made them.
class TENON_API StreamScope {
 public:
  /// Does nothing for an undefined stream.
  [[nodiscard]] explicit StreamScope(Stream stream) noexcept;
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

 private:
  Stream stream_;
  detail::ScopeLink link_;
};

/// What a kernel of your own does with a tensor. Writing includes reading.
enum class Access { read, write };

}  // namespace tenon
