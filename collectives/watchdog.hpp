// Ends the calls of a communicator whose network has failed. They would wait on the GPU for ever.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "tenon/stream.hpp"

namespace tenon::detail {

/// After a failure, the waits for the unfinished calls throw it, and so does every later call.
class Watchdog {
 public:
  /// Both run on a thread of its own. `poll` gives the failure, or no text. `abort` makes the
  /// queued calls end.
  Watchdog(std::function<std::string()> poll, std::function<void()> abort);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() { stop(); }

  /// Runs `call`, which queues work on `stream`.
  void queue(const Stream& stream, const std::function<void()>& call);

  /// Waits for the queued calls, and ends the watch. False if it has aborted them.
  bool finish() noexcept;

 private:
  void watch();
  void stop() noexcept;

  std::function<std::string()> poll_;
  std::function<void()> abort_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_calling_ = false;
  bool is_stopping_ = false;
  std::string failure_;
  std::map<const void*, Event> last_calls_;  ///< By timeline, which later streams reuse.
  std::thread thread_{&Watchdog::watch, this};
};

}  // namespace tenon::detail
