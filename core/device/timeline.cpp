#include "device/timeline.hpp"

#include <algorithm>
#include <utility>

#include "device/device_state.hpp"
#include "support/errors.hpp"

namespace tenon::detail {
namespace {

/// Beyond this many, finished dependencies are dropped without waiting for a synchronisation.
constexpr std::size_t max_dependencies = 32;

}  // namespace

void Marker::wait() const noexcept {
  if (is_captured) return timeline.wait_for(ticket);
  // Another thread's wait may pass the ticket before the event is queued, and so before it has a
  // time.
  if (event == nullptr || (!timed && timeline.has_passed(ticket))) return;
  plugin::Reply reply;
  timeline.finished(ticket, event->wait(reply.message()), reply);
}

bool Marker::poll() const noexcept {
  if (is_captured && !timeline.has_passed(ticket)) {
    try {
      const MarkerPtr later = timeline.marker_after(ticket);
      return !later->is_captured && later->poll();
    } catch (const std::exception&) {
      wait();
      return timeline.has_passed(ticket);
    }
  }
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
  if ((last && !last->poll()) || first_suspect_ != no_suspect) return false;
  if (!released_ && !has_passed(position())) return false;
  stream_ = stream;
  capture_when_bound_ = stream->capture_id();
  released_ = false;
  return true;
}

void Timeline::unbind() noexcept {
  const std::unique_lock guard(binding_);
  plugin::Reply reply;
  const std::uint64_t capture = stream_->capture_id();
  if (capture == 0) {
    try {
      record(false);
    } catch (const std::exception&) {
      finished(position(), stream_->synchronize(reply.message()), reply);
    }
  } else if (capture == capture_when_bound_) {
    finished(position(), Status::ok, reply);  // All its work went into the graph.
  }
  // Otherwise only a wait for the whole device covers the work from before the capture.
  released_ = capture == 0 || has_passed(position());
  std::exchange(stream_, nullptr)->release();
}

Ticket Timeline::submit(const char* operation, bool checks_indices) noexcept {
  const std::lock_guard guard(mutex_);
  const Ticket ticket = submit();
  queued_ops_.add(operation, checks_indices, ticket);
  return ticket;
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
  if (stream_ != nullptr) {
    if (stream_->capture_id() == 0) return record(timed);
    if (timed) throw_capturing("record a timed event");
    const auto marker = std::make_shared<Marker>(*this, submit(), false);
    marker->is_captured = true;
    return marker;
  }
  MarkerPtr last = latest();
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
  device.check(stream_->record(timed, &event, reply.message()), reply, "recording an event");
  if (event == nullptr) fail<std::runtime_error>("{} recorded no event", device.name);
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

bool Timeline::can_wait_for(const Timeline& other) const noexcept {
  return stream_ != nullptr && other.device.backend == device.backend && !other.device.is_lost();
}

void Timeline::order_after(const MarkerPtr& marker) {
  if (already_waits_for(marker->timeline, marker->ticket)) return;
  if (marker->is_captured) {
    marker->timeline.refuse_capture("have another stream wait for its work");
    return order_after(marker->timeline, marker->ticket);
  }
  plugin::Reply reply;
  const bool is_queued =
      marker->event != nullptr && can_wait_for(marker->timeline) &&
      device.check(stream_->wait(marker->event, reply.message()), reply, "waiting for an event");
  is_queued ? add_dependency(marker) : marker->wait();
}

void Timeline::order_after(Timeline& other, Ticket ticket) {
  if (already_waits_for(other, ticket)) return;
  can_wait_for(other) ? order_after(other.marker_after(ticket)) : other.await(ticket);
}

void Timeline::add_dependency(MarkerPtr marker) {
  std::unique_lock guard(mutex_);
  Ticket& awaited = waits_for_[&marker->timeline];
  awaited = std::max(awaited, marker->ticket);
  dependencies_.push_back({submit(), std::move(marker)});
  while (dependencies_.size() > max_dependencies) {
    const Dependency oldest = dependencies_.front();
    guard.unlock();
    if (!oldest.marker->poll()) return;
    settle_dependencies(oldest.ticket);
    guard.lock();
  }
}

void Timeline::settle_dependencies(Ticket ticket) noexcept {
  for (;;) {
    std::unique_lock guard(mutex_);
    if (dependencies_.empty() || dependencies_.front().ticket > ticket) return;
    const Dependency oldest = dependencies_.front();
    guard.unlock();
    oldest.marker->wait();
    guard.lock();
    // It leaves the list only now, so that no other thread passes it before its failure is known.
    if (!dependencies_.empty() && dependencies_.front().ticket == oldest.ticket) {
      dependencies_.pop_front();
      if (oldest.marker->timeline.may_have_failed(oldest.marker->ticket)) {
        failed_dependency_ = &oldest.marker->timeline;
        suspect_unfinished_work();
      }
    }
    guard.unlock();  // Before the marker releases its event.
  }
}

void Timeline::wait_for(Ticket ticket) noexcept {
  if (has_passed(ticket)) return;
  const MarkerPtr last = latest();
  last && last->ticket >= ticket ? last->wait() : drain();
}

void Timeline::await(Ticket ticket) {
  wait_for(ticket);
  if (!has_passed(ticket)) throw_capturing("wait for its work");
}

bool Timeline::is_capturing() noexcept {
  const std::shared_lock guard(binding_);
  return stream_ != nullptr && stream_->capture_id() != 0;
}

void Timeline::throw_capturing(const char* action) const {
  fail<std::runtime_error>(
      "a stream of {} is being captured into a graph, so Tenon cannot {}; do that before or after "
      "the capture",
      device.name, action);
}

void Timeline::drain() noexcept {
  plugin::Reply reply;
  const std::shared_lock guard(binding_);
  const Ticket ticket = position();
  Status status = Status::ok;
  if (stream_ != nullptr) {
    if (stream_->capture_id() != 0) return;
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

void Timeline::suspect_unfinished_work() noexcept {
  first_suspect_ = std::min<Ticket>(first_suspect_, completed_ + 1);
}

void Timeline::finished(Ticket ticket, Status status, plugin::Reply& reply) noexcept {
  if (status != Status::ok) {
    const std::lock_guard guard(mutex_);
    queued_ops_.append_suspects(status, completed_, *reply.message());
    device.note(status, reply);
    if (!failure_) failure_ = {status, reply};
    suspect_unfinished_work();
  }
  settle_dependencies(ticket);
  Ticket known = completed_;
  while (known < ticket && !completed_.compare_exchange_weak(known, ticket)) {
  }
}

void Timeline::report_failure(Ticket ticket, const char* reason) noexcept {
  const std::lock_guard guard(mutex_);
  if (has_passed(ticket)) return;
  plugin::Reply reply;
  if (!failure_) failure_ = {plugin::report(reply.message(), Status::failed, reason), reply};
  suspect_unfinished_work();
}

void Timeline::throw_failure() {
  device.require_alive();
  if (first_suspect_ == no_suspect) return;
  std::unique_lock guard(mutex_);
  const std::optional<Failure> failure = std::exchange(failure_, std::nullopt);
  Timeline* const dependency = std::exchange(failed_dependency_, nullptr);
  first_suspect_ = no_suspect;
  guard.unlock();
  if (failure) failure->reply.raise(failure->status, device.name + ": queued work failed: ");
  if (dependency != nullptr) dependency->throw_failure();
}

}  // namespace tenon::detail
