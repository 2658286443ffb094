#include "device/recording_scope.hpp"

#include <utility>

#include "support/errors.hpp"

namespace tenon::detail {
namespace {

thread_local Recorder* thread_recorder = nullptr;

}  // namespace

RecordingScope::RecordingScope(Recorder* recorder) noexcept : outer_(current()) {
  if (recorder == outer_) return;
  if (recorder != nullptr) ++recordings_;
  thread_recorder = recorder;
}

RecordingScope::~RecordingScope() {
  if (current() == outer_) return;
  if (std::exchange(thread_recorder, outer_) != nullptr) --recordings_;
}

Recorder* RecordingScope::of_this_thread() noexcept { return thread_recorder; }

void throw_recording(const char* action) {
  fail<std::runtime_error>(
      "record: cannot {} while recording, since nothing runs until a replay; do that before or "
      "after",
      action);
}

}  // namespace tenon::detail
