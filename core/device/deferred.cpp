#include "device/deferred.hpp"

#include <deque>
#include <map>
#include <utility>

namespace tenon::detail {
namespace {

thread_local bool is_inside_deferral = false;

/// One queue for each timeline, so that only the front of each needs asking.
class Deferrals {
 public:
  static Deferrals& instance() {
    static auto* const deferrals = new Deferrals;
    return *deferrals;
  }

  void push(Deferral deferral) {
    const std::lock_guard guard(mutex_);
    const std::uint64_t bytes = deferral.staging_bytes;
    queues_[&deferral.marker->timeline].push_back(std::move(deferral));
    staging_bytes += bytes;
    ++count;
  }

  /// Runs one whose work is done, with no lock held: it may release other tensors.
  bool run_one() noexcept {
    std::unique_lock guard(mutex_);
    for (auto& [timeline, queue] : queues_) {
      if (queue.empty() || !queue.front().marker->poll()) continue;
      const Deferral finished = std::move(queue.front());
      queue.pop_front();
      staging_bytes -= finished.staging_bytes;
      --count;
      guard.unlock();
      const bool was_inside = std::exchange(is_inside_deferral, true);
      finished.run(finished.context);
      is_inside_deferral = was_inside;
      return true;
    }
    return false;
  }

  /// False if there is none to wait for.
  bool wait_for_one(bool staging_only) noexcept {
    std::unique_lock guard(mutex_);
    for (const auto& [timeline, queue] : queues_) {
      for (const Deferral& deferral : queue) {
        if (staging_only && deferral.staging_bytes == 0) continue;
        const MarkerPtr marker = queue.front().marker;
        if (marker->timeline.is_capturing()) break;
        guard.unlock();
        marker->wait();
        run_finished_deferrals();
        return true;
      }
    }
    return false;
  }

  static inline std::atomic<std::size_t> count{0};
  static inline std::atomic<std::uint64_t> staging_bytes{0};

 private:
  std::mutex mutex_;
  std::map<const Timeline*, std::deque<Deferral>> queues_;
};

}  // namespace

void defer(Deferral deferral) {
  // One release may defer another, and a backlog of those must not nest.
  if (!is_inside_deferral) run_finished_deferrals();
  Deferrals::instance().push(std::move(deferral));
}

void run_finished_deferrals() noexcept {
  while (Deferrals::count != 0 && Deferrals::instance().run_one()) {
  }
}

void limit_deferred_staging(std::uint64_t bytes) noexcept {
  run_finished_deferrals();
  while (Deferrals::staging_bytes > bytes && Deferrals::instance().wait_for_one(true)) {
  }
}

bool run_all_deferrals() noexcept {
  const bool any = Deferrals::count != 0;
  while (Deferrals::count != 0 && Deferrals::instance().wait_for_one(false)) {
  }
  return any;
}

}  // namespace tenon::detail
