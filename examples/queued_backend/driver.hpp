// Stands in for a vendor's driver: queues that run work in order, each on a thread.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace driver {

using Clock = std::chrono::steady_clock;

/// Becomes ready, with the time, when its queue reaches it.
using Fence = std::shared_future<Clock::time_point>;

class Queue {
 public:
  Queue() {
    std::thread([state = state_] {
      while (const Work work = state->take()) work();
    }).detach();
  }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  /// Queued work still runs.
  ~Queue() { launch(nullptr); }

  void launch(std::function<void()> work) {
    const std::lock_guard guard(state_->mutex);
    state_->waiting.push_back(std::move(work));
    state_->has_work.notify_one();
  }

  Fence fence() {
    const auto reached = std::make_shared<std::promise<Clock::time_point>>();
    Fence fence = reached->get_future();
    launch([reached] { reached->set_value(Clock::now()); });
    return fence;
  }

 private:
  using Work = std::function<void()>;

  struct State {
    Work take() {
      std::unique_lock guard(mutex);
      has_work.wait(guard, [this] { return !waiting.empty(); });
      Work work = std::move(waiting.front());
      waiting.pop_front();
      return work;
    }

    std::mutex mutex;
    std::condition_variable has_work;
    std::deque<Work> waiting;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace driver
