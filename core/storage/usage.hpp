// Which queued work uses a piece of memory.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "device/timeline.hpp"
#include "tenon/stream.hpp"

namespace tenon::detail {

struct Use {
  Timeline* timeline;
  Ticket last = 0;
  Ticket last_write = 0;
  /// A kernel that Tenon does not queue may come at any time until another use meets it, so it gets
  /// its ticket only then.
  bool foreign_read = false;
  bool foreign_write = false;
};

/// Thread-safe. Memory that no stream has met costs one load.
class Usage {
 public:
  Usage() = default;
  Usage(const Usage&) = delete;
  Usage& operator=(const Usage&) = delete;
  ~Usage() { delete uses_.load(std::memory_order_relaxed); }

  bool is_untouched() const noexcept { return uses_.load(std::memory_order_acquire) == nullptr; }

  /// Orders later work on `queue` after the uses that conflict with `access`. With a null `queue`,
  /// which is the host, it waits for them.
  void order(Timeline* queue, Access access) {
    if (queue != nullptr || !is_untouched()) order_uses(queue, access);
  }

  /// After `order` on the same queue. Cannot fail, because the work is already queued.
  void record(Timeline& queue, Ticket ticket, Access access) noexcept;
  void record_foreign(Timeline& queue, Access access) noexcept;

  /// For the last owner: the uses that are not known to be done.
  std::vector<Use>& unfinished() noexcept;

 private:
  struct Uses {
    std::mutex mutex;
    std::vector<Use> list;
  };

  void order_uses(Timeline* queue, Access access);

  std::atomic<Uses*> uses_{nullptr};
};

}  // namespace tenon::detail
