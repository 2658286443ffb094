// Recording a sequence of copies and ops once, to run it many times.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "tenon/device.hpp"
#include "tenon/export.hpp"
#include "tenon/stream.hpp"

namespace tenon {

namespace detail {
struct RecordingState;
}

/// A shared handle. It keeps alive every tensor and generator that its work uses.
class TENON_API Recording {
 public:
  /// No recording: using it throws.
  Recording() noexcept = default;
  explicit Recording(std::shared_ptr<const detail::RecordingState> state) noexcept
      : state_(std::move(state)) {}

  bool defined() const noexcept { return state_ != nullptr; }
  Device device() const;

  /// Runs the work on the tensors' present values, in order with their other uses. On the cpu,
  /// replays from several threads take turns, and a job that fails ends only that replay. The first
  /// one may allocate scratch memory, which the recording keeps.
  void replay(const Stream& stream = {}) const;

 private:
  const detail::RecordingState& state() const;

  std::shared_ptr<const detail::RecordingState> state_;
};

/// Calls `function` once, and records the copies, fills and ops that it makes on this thread. They
/// do not run, so a tensor that they make has no values until the first replay. Shapes and numbers
/// are fixed: what changes between replays must be the contents of a tensor.
///
/// Work on another device, a read by the host and a wait throw `std::runtime_error`. A replay
/// inside `function` is recorded, and another `record` is an error.
///
/// A backend with an `IRecorder` replays its jobs as one. A random fill, `call_in_order` and a job
/// that it declines run as they would without a recording, between two such runs of jobs.
[[nodiscard]] TENON_API Recording record(Device device, const std::function<void()>& function);

/// Calls `function` now or, if this thread is recording, at each replay, in its place in the work.
/// So a recording can hold a kernel of your own, or work on the host. It must own its tensors.
TENON_API void call_in_order(Device device, std::function<void()> function);

}  // namespace tenon
