// Times each command while a profiler runs.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "device/timeline.hpp"

namespace tenon::detail {

/// What a command moves and computes.
struct Work {
  double bytes = 0;
  double flops = 0;
};

struct ProfiledCall {
  using Clock = std::chrono::steady_clock;

  const char* operation;
  DeviceState* device;
  Work work{};
  std::uint64_t bytes_in_use = 0;
  Clock::time_point begun{};  ///< On the host, as is `returned`.
  Clock::time_point returned{};
  MarkerPtr first{};  ///< Timed, and null unless a stream runs the work. So is `last`.
  MarkerPtr last{};
};

/// A profiler, as the submit point sees it.
class CallObserver {
 public:
  virtual void add_call(const ProfiledCall& call) = 0;
  virtual void add_fallback(const char* operation, const DeviceState& device) = 0;

 protected:
  ~CallObserver() = default;
};

inline std::atomic<bool> has_call_observers{false};
inline bool is_profiling() noexcept { return has_call_observers.load(std::memory_order_relaxed); }

/// Observers are called one at a time. A child of `fork` starts with none.
void add_observer(std::shared_ptr<CallObserver> observer);

/// False if it was not there.
bool remove_observer(const CallObserver& observer) noexcept;

/// These stand around a backend's call. `queue` is null for the cpu.
ProfiledCall begin_call(const char* operation, DeviceState& device, Timeline* queue);
void end_call(ProfiledCall& call, Timeline* queue, Work work);

void profile_fallback(const char* operation, const DeviceState& device);

}  // namespace tenon::detail
