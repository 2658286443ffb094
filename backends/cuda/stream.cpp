#include "stream.hpp"

#include <limits>
#include <memory>
#include <stdexcept>
#include <utility>

#include "scopes.hpp"

namespace tenon::cuda {
namespace {

class Event final : public plugin::Event {
 public:
  /// With `context` current.
  Event(CUcontext context, bool timed, std::shared_ptr<IndexWatch> watch)
      : context_(context), watch_(std::move(watch)) {
    TENON_CU(cuEventCreate, &handle_, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
  }

  ~Event() override {
    const ContextScope scope(context_);
    if (!scope.has_failed()) api.cuEventDestroy(handle_);
  }

  CUevent handle() const { return handle_; }
  void* native_handle() noexcept override { return handle_; }

 private:
  void do_wait() override {
    const Range range("wait");
    const InContext scope(context_);
    const BesideCaptures relaxed;
    TENON_CU(cuEventSynchronize, handle_);
    watch_->throw_if_bad();
  }

  bool is_done() override {
    const InContext scope(context_);
    const BesideCaptures relaxed;
    const CUresult code = api.cuEventQuery(handle_);
    if (code != CUDA_ERROR_NOT_READY) check(code, "cuEventQuery");
    return code == CUDA_SUCCESS;
  }

  double do_seconds_since(IEvent& earlier) override {
    const InContext scope(context_);
    const BesideCaptures relaxed;
    float milliseconds = 0;
    TENON_CU(cuEventElapsedTime, &milliseconds, static_cast<Event&>(earlier).handle_, handle_);
    return milliseconds * 1e-3;
  }

  CUcontext context_;
  std::shared_ptr<IndexWatch> watch_;
  CUevent handle_ = nullptr;
};

}  // namespace

Stream::Stream(CUcontext context, CUstream borrowed, BadIndexPool& pool)
    : context_(context),
      handle_(borrowed),
      is_borrowed_(borrowed != nullptr),
      watch_(std::make_shared<IndexWatch>(pool)) {
  const InContext scope(context_);
  if (!is_borrowed_) {
    // Any other kind would wait for the legacy default stream, and hold it up.
    TENON_CU(cuStreamCreate, &handle_, CU_STREAM_NON_BLOCKING);
    return;
  }
  if (borrowed == CU_STREAM_PER_THREAD) {  // NOLINT(performance-no-int-to-ptr): the macro's.
    throw std::invalid_argument(
        "cudaStreamPerThread is another stream on each thread; borrow one from cudaStreamCreate");
  }
  CUcontext owner = nullptr;
  TENON_CU(cuStreamGetCtx, borrowed, &owner);
  if (owner != context_) {
    throw std::invalid_argument(
        "the stream is of another device or context; make it in this device's primary context, "
        "which cudaSetDevice selects");
  }
}

Stream::~Stream() {
  if (is_borrowed_) return;
  const ContextScope scope(context_);
  if (!scope.has_failed()) api.cuStreamDestroy(handle_);
}

std::uint64_t Stream::capture_id() noexcept {
  const ContextScope scope(context_);
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  // The next call that can report a failure meets it too.
  if (scope.has_failed() ||
      api.cuStreamGetCaptureInfo(handle_, &status, &id, nullptr, nullptr, nullptr) !=
          CUDA_SUCCESS ||
      status == CU_STREAM_CAPTURE_STATUS_NONE) {
    return 0;
  }
  // A capture that has failed, and has yet to be ended, has no id.
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? id + 1
                                                   : std::numeric_limits<std::uint64_t>::max();
}

void Stream::do_synchronize() {
  const Range range("wait");
  const InContext scope(context_);
  const BesideCaptures relaxed;
  TENON_CU(cuStreamSynchronize, handle_);
  watch_->throw_if_bad();
}

IEvent* Stream::do_record(bool timed) {
  const InContext scope(context_);
  auto event = std::make_unique<Event>(context_, timed, watch_);
  TENON_CU(cuEventRecord, event->handle(), handle_);
  return event.release();
}

bool Stream::try_wait(IEvent& event) {
  const InContext scope(context_);
  if (capture_id() != 0) return false;  // A graph cannot depend on work outside its capture.
  TENON_CU(cuStreamWaitEvent, handle_, static_cast<Event&>(event).handle(), CU_EVENT_WAIT_DEFAULT);
  return true;
}

}  // namespace tenon::cuda
