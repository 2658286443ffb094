#include "profile/call_log.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "device/device_state.hpp"

namespace tenon::detail {
namespace {

/// Asking a driver about an event costs about as much as a launch, so it is done in batches.
constexpr std::size_t calls_per_poll = 256;

/// 0 if the device cannot tell. A failure of the work is left for the program's own wait.
double seconds_between(const Marker& earlier, const Marker& later) {
  plugin::Reply reply;
  double seconds = 0;
  earlier.wait();
  later.wait();
  const Status status = later.event->seconds_since(earlier.event, &seconds, reply.message());
  return status == Status::ok ? std::max(seconds, 0.0) : 0;
}

}  // namespace

OpProfile& CallLog::row_of(const char* operation, const DeviceState& device) {
  if (const auto row = summary_.ops.find({&device, operation}); row != summary_.ops.end()) {
    return row->second;
  }
  return summary_.ops[{&device, operation}] = {.op = operation, .device = device.name};
}

std::size_t CallLog::add_track(std::string name) {
  summary_.tracks.push_back(std::move(name));
  return summary_.tracks.size() - 1;
}

double CallLog::since_start(ProfiledCall::Clock::time_point time) const {
  return std::chrono::duration<double>(time - start_).count();
}

void CallLog::add_fallback(const char* operation, const DeviceState& device) {
  const std::lock_guard guard(mutex_);
  ++row_of(operation, device).fallbacks;
}

void CallLog::add_call(const ProfiledCall& call) {
  if (call.begun < start_) return;
  const std::lock_guard guard(mutex_);
  OpProfile& row = row_of(call.operation, *call.device);
  ++row.calls;
  row.bytes += call.work.bytes;
  row.flops += call.work.flops;
  row.peak_bytes = std::max(row.peak_bytes, call.bytes_in_use);

  const double seconds = std::chrono::duration<double>(call.returned - call.begun).count();
  const bool is_traced = ++call_count_ <= max_traced_calls;
  if (is_traced) {
    const std::thread::id id = std::this_thread::get_id();
    if (!threads_.contains(id)) {
      threads_.emplace(id, add_track(fmt::format("thread {}", threads_.size())));
    }
    summary_.spans.push_back({call.operation, call.device, threads_.at(id), since_start(call.begun),
                              seconds, call.last ? Work() : call.work});
  }
  if (!call.last) {
    row.seconds += seconds;
    return;
  }
  const Timeline* const timeline = &call.last->timeline;
  if (!streams_.contains(timeline)) {
    const std::size_t track =
        add_track(fmt::format("{} stream {}", call.device->name, streams_.size()));
    streams_[timeline].track = track;
  }
  streams_.at(timeline).queued.push_back({call, is_traced});
  if (call_count_ % calls_per_poll == 0) settle_finished();
}

void CallLog::wait_for_queued() {
  std::vector<MarkerPtr> ends;
  {
    const std::lock_guard guard(mutex_);
    for (const auto& [timeline, stream] : streams_) {
      for (const QueuedCall& queued : stream.queued) ends.push_back(queued.call.last);
    }
  }
  for (const MarkerPtr& end : ends) end->wait();
}

void CallLog::settle_finished() {
  for (auto& [timeline, stream] : streams_) {
    while (!stream.queued.empty() && stream.queued.front().call.last->poll()) {
      const QueuedCall finished = std::move(stream.queued.front());
      stream.queued.pop_front();
      settle(stream, finished);
    }
  }
}

// The device's clock gives only differences. Work cannot start before the host has queued it, and
// that ties the two clocks together. The markers of threads that share a stream interleave, so a
// call gets only the time after the end of the one before.
void CallLog::settle(StreamTrack& stream, const QueuedCall& queued) {
  const ProfiledCall& call = queued.call;
  const auto not_before_end = [&](const MarkerPtr& marker) {
    return stream.end && stream.end->ticket > marker->ticket ? stream.end : marker;
  };
  const MarkerPtr first = not_before_end(call.first);
  const MarkerPtr last = not_before_end(call.last);
  const double seconds = seconds_between(*first, *last);
  row_of(call.operation, *call.device).seconds += seconds;
  if (queued.is_traced) {
    const double idle = stream.end ? seconds_between(*stream.end, *first) : 0;
    const double start = std::max(stream.end_time + idle, since_start(call.begun));
    summary_.spans.push_back(
        {call.operation, call.device, stream.track, start, seconds, call.work});
    stream.end_time = start + seconds;
  }
  stream.end = last;
}

}  // namespace tenon::detail
