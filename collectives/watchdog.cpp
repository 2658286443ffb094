#include "watchdog.hpp"

#include <chrono>
#include <exception>
#include <stdexcept>
#include <utility>

namespace tenon::detail {
namespace {

constexpr std::chrono::milliseconds poll_interval{100};

/// A call that takes longer is blocked behind the stuck work, and only the abort will free it.
constexpr std::chrono::seconds max_wait_for_call{5};

}  // namespace

Watchdog::Watchdog(std::function<std::string()> poll, std::function<void()> abort)
    : poll_(std::move(poll)), abort_(std::move(abort)) {}

void Watchdog::queue(const Stream& stream, const std::function<void()>& call) {
  std::unique_lock guard(mutex_);
  if (!failure_.empty()) throw std::runtime_error(failure_);
  Event& last_call = last_calls_[&stream.timeline()];
  is_calling_ = true;
  guard.unlock();
  Event event;
  std::exception_ptr error;
  try {
    call();
    event = stream.record();
  } catch (...) {
    error = std::current_exception();
  }
  guard.lock();
  is_calling_ = false;
  if (!failure_.empty()) {
    changed_.notify_all();
    throw std::runtime_error(failure_);
  }
  if (error) std::rethrow_exception(error);
  std::swap(last_call, event);
}

void Watchdog::watch() {
  std::unique_lock guard(mutex_);
  while (failure_.empty()) {
    if (changed_.wait_for(guard, poll_interval, [&] { return is_stopping_; })) return;
    try {
      failure_ = poll_();
    } catch (const std::bad_alloc&) {
      // The next poll finds the failure again.
    }
  }
  // This comes first, since aborted calls end as if they had succeeded.
  for (const auto& [timeline, event] : last_calls_) event.report_failure(failure_.c_str());
  changed_.wait_for(guard, max_wait_for_call, [&] { return !is_calling_; });
  guard.unlock();
  abort_();
}

bool Watchdog::finish() noexcept {
  for (const auto& [timeline, event] : last_calls_) {
    if (event.native_handle() == nullptr) continue;  // The call went into a graph.
    // A wait would take the failure, which the program's own wait must still meet.
    while (!event.done()) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  stop();
  return failure_.empty();
}

void Watchdog::stop() noexcept {
  {
    const std::lock_guard guard(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

}  // namespace tenon::detail
