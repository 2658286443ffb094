#include "device/timeline.hpp"

#include <algorithm>
#include <utility>

#include "device/device_state.hpp"

namespace tenon::detail {

void Marker::wait() const noexcept {
  if (event == nullptr || timeline.has_passed(ticket)) return;
  plugin::Reply reply;
  timeline.finished(ticket, event->wait(reply.message()), reply);
}

bool Marker::poll() const noexcept {
  if (event == nullptr || timeline.has_passed(ticket)) return true;
  plugin::Reply reply;
  bool done = false;
  const Status status = event->query(&done, reply.message());
  if (status != Status::ok) {
    timeline.finished(ticket, status, reply);
  } else if (done) {
    wait();  // Returns at once, and collects any failure.
  }
  return timeline.has_passed(ticket);
}

bool Timeline::try_bind(IStream* stream) noexcept {
  const std::unique_lock guard(binding_, std::try_to_lock);
  if (!guard || stream_ != nullptr) return false;
  const MarkerPtr last = latest();
  if ((last && !last->poll()) || has_failure_) return false;
  stream_ = stream;
  released_ = false;
  return true;
}

void Timeline::unbind() noexcept {
  const std::unique_lock guard(binding_);
  try {
    record(false);
  } catch (const std::exception&) {
    plugin::Reply reply;
    finished(position(), stream_->synchronize(reply.message()), reply);
  }
  std::exchange(stream_, nullptr)->release();
  released_ = true;
}

Ticket Timeline::submit_foreign() noexcept {
  const std::shared_lock guard(binding_);
  return released_ ? position() : submit();
}

MarkerPtr Timeline::latest() {
  const std::lock_guard guard(mutex_);
  return latest_;
}

MarkerPtr Timeline::mark(bool timed) {
  std::shared_lock binding(binding_);
  if (stream_ != nullptr) return record(timed);
  const MarkerPtr last = latest();
  if (last && last->ticket == position()) return last;  // Left by a released stream.
  binding.unlock();
  const auto marker = std::make_shared<Marker>(*this, position(), timed);
  drain();
  marker->host_time = std::chrono::steady_clock::now();
  return marker;
}

MarkerPtr Timeline::record(bool timed) {
  const auto marker = std::make_shared<Marker>(*this, submit(), timed);
  plugin::Reply reply;
  IEvent* event = nullptr;
  device.check(stream_->record(timed, &event, reply.message()), reply, "recording an event on");
  marker->event = event;
  MarkerPtr replaced = marker;  // Released after the lock is.
  const std::lock_guard guard(mutex_);
  if (!latest_ || latest_->ticket < marker->ticket) latest_.swap(replaced);
  return marker;
}

MarkerPtr Timeline::marker_after(Ticket ticket) {
  const MarkerPtr last = latest();
  return last && last->ticket >= ticket ? last : mark();
}

bool Timeline::already_waits_for(const Timeline& other, Ticket ticket) {
  if (&other == this || other.has_passed(ticket)) return true;
  const std::lock_guard guard(mutex_);
  return waits_for_[&other] >= ticket;
}

void Timeline::order_after(const Marker& marker) {
  Timeline& other = marker.timeline;
  if (already_waits_for(other, marker.ticket)) return;
  plugin::Reply reply;
  const bool can_ask =
      stream_ != nullptr && marker.event != nullptr && other.device.backend == device.backend;
  if (can_ask && device.check(stream_->wait(marker.event, reply.message()), reply,
                              "waiting for an event on")) {
    const std::lock_guard guard(mutex_);
    waits_for_[&other] = std::max(waits_for_[&other], marker.ticket);
    return;
  }
  marker.wait();
  other.throw_failure();
}

void Timeline::order_after(Timeline& other, Ticket ticket) {
  if (!already_waits_for(other, ticket)) order_after(*other.marker_after(ticket));
  other.throw_failure();
}

void Timeline::wait_for(Ticket ticket) noexcept {
  if (has_passed(ticket)) return;
  const MarkerPtr last = latest();
  last && last->ticket >= ticket ? last->wait() : drain();
}

void Timeline::drain() noexcept {
  plugin::Reply reply;
  const std::shared_lock guard(binding_);
  const Ticket ticket = position();
  Status status = Status::ok;
  if (stream_ != nullptr) {
    status = stream_->synchronize(reply.message());
  } else if (!released_) {
    status = device.device.synchronize(reply.message());
  } else if (const MarkerPtr last = latest()) {
    last->wait();
  }
  finished(ticket, status, reply);
}

void* Timeline::native_handle() noexcept {
  const std::shared_lock guard(binding_);
  return stream_ != nullptr ? stream_->native_handle() : nullptr;
}

void Timeline::finished(Ticket ticket, Status status, const plugin::Reply& reply) noexcept {
  if (status != Status::ok) {
    device.note(status, reply);
    const std::lock_guard guard(mutex_);
    if (!failure_) failure_ = {status, reply};
    has_failure_ = true;
  }
  Ticket known = completed_;
  while (known < ticket && !completed_.compare_exchange_weak(known, ticket)) {
  }
}

void Timeline::throw_failure() {
  device.require_alive();
  if (!has_failure_) return;
  std::unique_lock guard(mutex_);
  const std::optional<Failure> failure = std::exchange(failure_, std::nullopt);
  has_failure_ = false;
  guard.unlock();
  if (failure) failure->reply.raise(failure->status, device.name + ": queued work failed: ");
}

}  // namespace tenon::detail
