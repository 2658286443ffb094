#include "backends/scheduler.hpp"

#include <chrono>
#include <deque>
#include <random>
#include <thread>
#include <utility>

#include "tenon/plugin/errors.hpp"

namespace tenon::test {

struct Queue {
  struct Step {
    std::function<void()> work;
    Point after;
  };

  std::deque<Step> steps;
  std::uint64_t finished = 0;
  bool is_held = false;
  bool is_running = false;

  // The first failure that no wait has reported.
  Status status = Status::ok;
  std::uint64_t failed_at = 0;
  plugin::Reply reason;
};

namespace {

bool has_passed(const Point& point) {
  return !point.queue || point.queue->finished >= point.position;
}

}  // namespace

Scheduler::Scheduler(int workers) {
  for (int worker = 1; worker <= workers; ++worker) {
    std::thread([this, worker] { serve(worker); }).detach();
  }
}

QueuePtr Scheduler::make_queue() { return std::make_shared<Queue>(); }

bool Scheduler::push(const QueuePtr& queue, std::function<void()> work, Point after) {
  const Lock lock(mutex_);
  const bool was_empty = queue->steps.empty();
  busy_.reserve(busy_.size() + 1);  // So that running out of memory changes nothing.
  queue->steps.push_back({std::move(work), std::move(after)});
  if (was_empty) busy_.push_back(queue);
  changed_.notify_all();
  return was_empty;
}

Point Scheduler::end_of(const QueuePtr& queue) {
  const Lock lock(mutex_);
  return {queue, queue->finished + queue->steps.size()};
}

void Scheduler::wait(const Point& point) {
  Lock lock(mutex_);
  while (!has_passed(point)) {
    if (!run_one_step(lock, point.queue, Urge::despite_holds)) changed_.wait(lock);
  }
  Queue& queue = *point.queue;
  if (queue.status != Status::ok && queue.failed_at <= point.position) {
    queue.reason.raise(std::exchange(queue.status, Status::ok));
  }
}

bool Scheduler::is_reached(const Point& point, bool helps) {
  Lock lock(mutex_);
  while (helps && !has_passed(point)) {
    helps = run_one_step(lock, point.queue, Urge::dependencies_too);
  }
  return has_passed(point);
}

void Scheduler::set_held(Queue& queue, bool held) {
  const Lock lock(mutex_);
  queue.is_held = held;
  changed_.notify_all();
}

bool Scheduler::is_held(const Queue& queue) {
  const Lock lock(mutex_);
  return queue.is_held;
}

bool Scheduler::run_one_step(Lock& lock, const QueuePtr& queue, Urge urge) {
  if (urge == Urge::despite_holds) queue->is_held = false;
  if (queue->is_held || queue->is_running) return false;
  Queue::Step& step = queue->steps.front();
  if (!has_passed(step.after)) {
    return urge != Urge::only_this_queue && run_one_step(lock, QueuePtr(step.after.queue), urge);
  }

  queue->is_running = true;
  lock.unlock();
  plugin::Reply reply;
  const Status status = plugin::guard(reply.message(), [&] { return step.work(), Status::ok; });
  step.work = nullptr;
  lock.lock();
  queue->is_running = false;

  queue->steps.pop_front();
  ++queue->finished;
  if (status != Status::ok && queue->status == Status::ok) {
    queue->status = status;
    queue->failed_at = queue->finished;
    queue->reason = reply;
  }
  if (queue->steps.empty()) std::erase(busy_, queue);
  changed_.notify_all();
  return true;
}

void Scheduler::serve(unsigned seed) {
  std::minstd_rand random(seed);
  for (;;) {
    // Pauses and a random first choice let queues overtake each other.
    if (random() % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
    Lock lock(mutex_);
    const std::size_t first = random();
    bool ran = false;
    for (std::size_t i = 0; !ran && i < busy_.size(); ++i) {
      ran = run_one_step(lock, QueuePtr(busy_[(first + i) % busy_.size()]), Urge::only_this_queue);
    }
    if (!ran) changed_.wait(lock);
  }
}

}  // namespace tenon::test
