#include "tenon/stream.hpp"

#include "device/current_stream.hpp"
#include "device/deferred.hpp"
#include "device/recording_scope.hpp"
#include "support/errors.hpp"

namespace tenon {
namespace {

thread_local const detail::ScopeLink* innermost_scope = nullptr;

}  // namespace

const std::shared_ptr<detail::Timeline>& detail::current_stream(DeviceState& device) {
  for (const ScopeLink* link = innermost_scope; link != nullptr; link = link->outer) {
    if (*link->timeline && &(*link->timeline)->device == &device) return *link->timeline;
  }
  return device.default_stream();
}

StreamScope::StreamScope(Stream stream) noexcept
    : stream_(std::move(stream)), link_{&stream_.timeline_, innermost_scope} {
  innermost_scope = &link_;
}

StreamScope::~StreamScope() { innermost_scope = link_.outer; }

Stream::Stream(Device device) : timeline_(device.state().open_stream(nullptr)) {}

Stream Stream::borrow(Device device, void* native_handle) {
  if (native_handle == nullptr) detail::fail("borrow: the stream's handle is null");
  return Stream(device.state().open_stream(native_handle));
}

Stream Stream::current(Device device) { return Stream(detail::current_stream(device.state())); }
Stream Stream::default_of(Device device) { return Stream(device.state().default_stream()); }

detail::Timeline& Stream::timeline() const {
  if (!timeline_) detail::fail("the stream is undefined: it was default-constructed or moved from");
  return *timeline_;
}

Device Stream::device() const { return Device(timeline().device); }
void* Stream::native_handle() const { return timeline().native_handle(); }

void Stream::synchronize() const {
  detail::refuse_recording("wait for a stream");
  timeline().refuse_capture("wait for its work");
  timeline().drain();
  detail::run_finished_deferrals();
  timeline().throw_failure();
}

Event Stream::record(EventOptions options) const {
  detail::refuse_recording("record an event");
  return Event(timeline().mark(options.timed));
}

void Stream::wait(const Event& event) const {
  detail::refuse_recording("wait for an event");
  const detail::MarkerPtr& marker = event.marker();
  if (!marker) return;
  timeline().order_after(marker);
  if (marker->timeline.may_have_failed(marker->ticket)) marker->timeline.throw_failure();
}

void Event::wait() const {
  detail::refuse_recording("wait for an event");
  if (!marker_) return;
  marker_->is_captured ? marker_->timeline.await(marker_->ticket) : marker_->wait();
  detail::run_finished_deferrals();
  marker_->timeline.throw_failure();
}

bool Event::done() const { return !marker_ || marker_->poll(); }

void Event::report_failure(const char* reason) const noexcept {
  if (marker_) marker_->timeline.report_failure(marker_->ticket, reason);
}

void* Event::native_handle() const noexcept {
  return marker_ && marker_->event != nullptr ? marker_->event->native_handle() : nullptr;
}

double Event::seconds_since(const Event& earlier) const {
  if (!marker_ || !earlier.marker_ || !marker_->timed || !earlier.marker_->timed) {
    detail::fail("seconds_since: record both events with {{.timed = true}}");
  }
  detail::DeviceState& device = marker_->timeline.device;
  if (&device != &earlier.marker_->timeline.device) {
    detail::fail("seconds_since: the events are of {} and {}, which share no clock", device.name,
                 earlier.marker_->timeline.device.name);
  }
  earlier.wait();
  wait();
  if (marker_->event == nullptr) {
    return std::chrono::duration<double>(marker_->host_time - earlier.marker_->host_time).count();
  }
  plugin::Reply reply;
  double seconds = 0;
  if (!device.check(
          marker_->event->seconds_since(earlier.marker_->event, &seconds, reply.message()), reply,
          "timing events", "of")) {
    detail::fail<std::runtime_error>("seconds_since: {} cannot time these events", device.name);
  }
  return seconds;
}

}  // namespace tenon
