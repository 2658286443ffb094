// One profiler's calls: their totals by op, and their places in time.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "device/profiling.hpp"
#include "tenon/profile.hpp"

namespace tenon::detail {

/// Times are seconds since the log was made.
struct Span {
  const char* operation;
  const DeviceState* device;
  std::size_t track;
  double start;
  double seconds;
  Work work;
};

struct CallSummary {
  std::map<std::pair<const DeviceState*, std::string_view>, OpProfile> ops;
  std::vector<std::string> tracks;  ///< The names of threads and streams.
  std::deque<Span> spans;
};

class CallLog final : public CallObserver {
 public:
  static constexpr std::size_t max_traced_calls = 1'000'000;

  void add_call(const ProfiledCall& call) override;
  void add_fallback(const char* operation, const DeviceState& device) override;

  /// Waits for the queued calls, and then calls `reader(const CallSummary&)`.
  template <class Reader>
  auto read(Reader reader) {
    wait_for_queued();
    const std::lock_guard guard(mutex_);
    settle_finished();
    return reader(std::as_const(summary_));
  }

 private:
  struct QueuedCall {
    ProfiledCall call;
    bool is_traced;
  };

  struct StreamTrack {
    std::size_t track = 0;
    std::deque<QueuedCall> queued;
    MarkerPtr end;  ///< Of the settled calls, at `end_time`.
    double end_time = 0;
  };

  OpProfile& row_of(const char* operation, const DeviceState& device);
  std::size_t add_track(std::string name);
  double since_start(ProfiledCall::Clock::time_point time) const;
  void wait_for_queued();
  void settle_finished();
  void settle(StreamTrack& stream, const QueuedCall& queued);

  const ProfiledCall::Clock::time_point start_ = ProfiledCall::Clock::now();
  std::mutex mutex_;
  CallSummary summary_;
  std::size_t call_count_ = 0;
  std::map<std::thread::id, std::size_t> threads_;
  std::map<const Timeline*, StreamTrack> streams_;
};

}  // namespace tenon::detail
