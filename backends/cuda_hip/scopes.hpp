// State of the calling thread that is set for a call, and then put back.
#pragma once

#include "cuda_hip/api.hpp"
#include "gpu/process.hpp"

namespace tenon::cuda_hip {

/// Makes a context current. It never throws, so that releases can use it: after a failure,
/// `require` does.
class ContextScope {
 public:
  explicit ContextScope(Context context) noexcept : context_(context) {
    if (gpu::is_forked_child()) return;
    result_ = api.enter_context.attempt(context_, &previous_);
    has_entered_ = result_ == success;
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    if (has_entered_) api.leave_context.attempt(context_, previous_);
  }

  bool has_failed() const noexcept { return !has_entered_; }
  void require() const {
    gpu::refuse_forked_child();
    api.enter_context.check(result_);
  }

 private:
  Context context_;
  Context previous_{};
  Result result_ = success;
  bool has_entered_ = false;
};

/// A `ContextScope` that throws.
class InContext : ContextScope {
 public:
  explicit InContext(Context context) : ContextScope(context) { require(); }
};

/// For calls that allocate, free, load or wait. By default, any of them on any thread ruins a graph
/// capture that the program has under way, even if it concerns another stream.
class RelaxedCapture {
 public:
  RelaxedCapture() noexcept : has_changed_(api.exchange_capture_mode.attempt(&mode_) == success) {}
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() {
    if (has_changed_) api.exchange_capture_mode.attempt(&mode_);
  }

 private:
  CaptureMode mode_ = CaptureMode::relaxed;
  bool has_changed_;
};

/// A range for the vendor's profiler. Without one, it costs a few tests of a pointer.
class ProfilerRange {
 public:
  explicit ProfilerRange(const char* name) noexcept {
    if (api.push_range != nullptr) api.push_range(name);
  }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() {
    if (api.pop_range != nullptr) api.pop_range();
  }
};

}  // namespace tenon::cuda_hip
