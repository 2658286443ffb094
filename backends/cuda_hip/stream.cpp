#include "cuda_hip/stream.hpp"

#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "cuda_hip/scopes.hpp"

namespace tenon::cuda_hip {
namespace {

class Event final : public plugin::Event {
 public:
  /// With `context` current.
  Event(Context context, bool timed, std::shared_ptr<BadIndexSlot> bad_index)
      : context_(context), bad_index_(std::move(bad_index)) {
    api.create_event(&handle_, timed ? 0 : event_disable_timing);
  }

  ~Event() override {
    const ContextScope scope(context_);
    if (!scope.has_failed()) api.destroy_event.attempt(handle_);
  }

  EventHandle handle() const { return handle_; }
  void* native_handle() noexcept override { return handle_; }

 private:
  void do_wait() override {
    const ProfilerRange range("wait");
    const InContext scope(context_);
    const RelaxedCapture relaxed;
    api.synchronize_event(handle_);
    bad_index_->throw_if_bad();
  }

  bool is_done() override {
    const InContext scope(context_);
    const RelaxedCapture relaxed;
    const Result code = api.query_event.attempt(handle_);
    if (code != not_ready) api.query_event.check(code);
    return code == success;
  }

  double do_seconds_since(IEvent& earlier) override {
    const InContext scope(context_);
    const RelaxedCapture relaxed;
    float milliseconds = 0;
    api.get_elapsed_time(&milliseconds, static_cast<Event&>(earlier).handle_, handle_);
    return milliseconds * 1e-3;
  }

  Context context_;
  std::shared_ptr<BadIndexSlot> bad_index_;
  EventHandle handle_ = nullptr;
};

}  // namespace

Stream::Stream(Context context, StreamHandle borrowed, BadIndexPool& pool,
               GraphMemory& graph_memory)
    : context_(context),
      handle_(borrowed),
      is_borrowed_(borrowed != nullptr),
      may_be_captured_(is_borrowed_),
      bad_index_(std::make_shared<BadIndexSlot>(pool)),
      graph_memory_(graph_memory) {
  const InContext scope(context_);
  if (!is_borrowed_) {
    // Any other kind would wait for the legacy default stream, and hold it up.
    api.create_stream(&handle_, stream_non_blocking);
    return;
  }
  const std::string prefix = api.name;
  if (reinterpret_cast<std::uintptr_t>(borrowed) == stream_per_thread) {
    throw std::invalid_argument(
        prefix + "StreamPerThread is another stream on each thread; borrow one from " + prefix +
        "StreamCreate");
  }
  Context owner{};
  api.get_stream_context(borrowed, &owner);
  if (owner != context_) {
    throw std::invalid_argument("the stream is of another device or context; make it after " +
                                prefix + "SetDevice has selected this device");
  }
}

Stream::~Stream() {
  if (is_borrowed_) return;
  const ContextScope scope(context_);
  if (!scope.has_failed()) api.destroy_stream.attempt(handle_);
}

Capture Stream::capture() const noexcept {
  CaptureStatus status = CaptureStatus::none;
  std::uint64_t id = 0;
  GraphHandle graph = nullptr;
  // The next call that can report a failure meets it too.
  if (!may_be_captured_ ||
      api.get_capture_info.attempt(handle_, &status, &id, &graph, nullptr, nullptr) != success ||
      status == CaptureStatus::none) {
    return {};
  }
  // A capture that has failed, and has yet to be ended, has no id.
  if (status != CaptureStatus::active) return {std::numeric_limits<std::uint64_t>::max()};
  return {id + 1, graph};
}

std::uint64_t Stream::capture_id() noexcept {
  if (!may_be_captured_) return 0;
  const ContextScope scope(context_);
  return scope.has_failed() ? 0 : capture().id;
}

std::shared_ptr<void> Stream::allocate_for_graph(std::uint64_t bytes) {
  if (!may_be_captured_) return nullptr;
  const InContext scope(context_);
  const Capture current = capture();
  return current.id != 0 ? graph_memory_.allocate(handle_, current, bytes) : nullptr;
}

void Stream::do_synchronize() {
  const ProfilerRange range("wait");
  const InContext scope(context_);
  const RelaxedCapture relaxed;
  const std::uint64_t links = bad_index_->link_count();
  api.synchronize_stream(handle_);
  bad_index_->throw_if_bad();
  bad_index_->unlink_through(links);
}

IEvent* Stream::do_record(bool timed) {
  const InContext scope(context_);
  auto event = std::make_unique<Event>(context_, timed, bad_index_);
  api.record_event(event->handle(), handle_);
  return event.release();
}

bool Stream::try_wait(IEvent& event) {
  const InContext scope(context_);
  if (capture().id != 0) return false;  // A graph cannot depend on work outside its capture.
  api.wait_for_event(handle_, static_cast<Event&>(event).handle(), 0);
  return true;
}

}  // namespace tenon::cuda_hip
