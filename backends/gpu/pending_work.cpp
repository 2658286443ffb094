#include "gpu/pending_work.hpp"

#include <chrono>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "gpu/process.hpp"
#include "platform/process.hpp"

namespace tenon::gpu {
namespace {

/// Work may be held back by an event of the user's that is never set.
constexpr std::chrono::seconds max_wait_at_exit{10};

/// The work of every queue that is in use or unfinished. Never destroyed.
class AllQueues {
 public:
  static AllQueues& instance() {
    static auto* const all = new AllQueues;
    return *all;
  }

  void add(std::shared_ptr<PendingWork> pending) {
    const std::lock_guard guard(mutex_);
    std::erase_if(queues_, [](const std::shared_ptr<PendingWork>& other) {
      return other.use_count() == 1 && other->has_finished();
    });
    queues_.push_back(std::move(pending));
  }

  void finish() {
    const std::lock_guard guard(mutex_);
    const auto deadline = std::chrono::steady_clock::now() + max_wait_at_exit;
    for (const std::shared_ptr<PendingWork>& pending : queues_) {
      while (!pending->has_finished() && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    }
  }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<PendingWork>> queues_;
};

}  // namespace

void keep_until_finished(std::shared_ptr<PendingWork> work) {
  AllQueues::instance().add(std::move(work));
}

// A driver's compiler makes static objects on first use, and queued work may still need them.
void finish_work_at_exit() {
  platform::before_exit([] {
    if (!is_forked_child()) AllQueues::instance().finish();
  });
}

}  // namespace tenon::gpu
