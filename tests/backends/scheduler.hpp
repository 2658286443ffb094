// Queues of work that runs late: only when something waits for it, or on worker threads.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace tenon::test {

struct Queue;
using QueuePtr = std::shared_ptr<Queue>;

/// After the first `position` steps of a queue.
struct Point {
  QueuePtr queue;
  std::uint64_t position = 0;
};

/// Thread-safe, and never destroyed. Work runs with no lock held.
class Scheduler {
 public:
  explicit Scheduler(int workers);

  static QueuePtr make_queue();

  /// `work` runs once `after` is reached. If it throws, the next wait past it does, once.
  /// Returns whether the queue was empty.
  bool push(const QueuePtr& queue, std::function<void()> work, Point after = {});

  Point end_of(const QueuePtr& queue);

  /// Runs only what `point` depends on.
  void wait(const Point& point);

  /// With `helps`, it first runs what `point` depends on, as far as holds allow.
  bool is_reached(const Point& point, bool helps);

  /// A held queue runs nothing. So that a test cannot hang, a wait that needs it ends the hold.
  void set_held(Queue& queue, bool held);
  bool is_held(const Queue& queue);

 private:
  using Lock = std::unique_lock<std::mutex>;
  enum class Urge { only_this_queue, dependencies_too, despite_holds };

  bool run_one_step(Lock& lock, const QueuePtr& queue, Urge urge);
  [[noreturn]] void serve(unsigned seed);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<QueuePtr> busy_;  ///< Those that have steps.
};

}  // namespace tenon::test
