// Whether this thread's commands are being recorded.
#pragma once

#include <atomic>

namespace tenon::detail {

class Recorder;

/// While it lives, this thread's commands go to `recorder`. With null, they run at once.
class RecordingScope {
 public:
  explicit RecordingScope(Recorder* recorder) noexcept;
  RecordingScope(const RecordingScope&) = delete;
  RecordingScope& operator=(const RecordingScope&) = delete;
  ~RecordingScope();

  /// Null unless the thread is recording.
  static Recorder* current() noexcept {
    return recordings_.load(std::memory_order_relaxed) != 0 ? of_this_thread() : nullptr;
  }

 private:
  static Recorder* of_this_thread() noexcept;

  // Of all threads. Reading it is cheaper than reading a shared library's thread-local variable.
  static inline std::atomic<int> recordings_{0};
  Recorder* outer_;
};

inline bool is_recording() noexcept { return RecordingScope::current() != nullptr; }

/// `action` completes "cannot ...".
[[noreturn]] void throw_recording(const char* action);

inline void refuse_recording(const char* action) {
  if (is_recording()) throw_recording(action);
}

}  // namespace tenon::detail
