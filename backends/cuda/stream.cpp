#include "stream.hpp"

#include <memory>
#include <stdexcept>
#include <utility>

#include "scopes.hpp"

namespace tenon::cuda {
namespace {

class Event final : public plugin::Event {
 public:
  /// With `context` current.
  Event(CUcontext context, bool timed, std::shared_ptr<BadIndexSlot> bad_index)
      : context_(context), bad_index_(std::move(bad_index)) {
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
    const NvtxRange range("wait");
    const InContext scope(context_);
    const RelaxedCapture relaxed;
    TENON_CU(cuEventSynchronize, handle_);
    bad_index_->throw_if_bad();
  }

  bool is_done() override {
    const InContext scope(context_);
    const RelaxedCapture relaxed;
    const CUresult code = api.cuEventQuery(handle_);
    if (code != CUDA_ERROR_NOT_READY) check(code, "cuEventQuery");
    return code == CUDA_SUCCESS;
  }

  double do_seconds_since(IEvent& earlier) override {
    const InContext scope(context_);
    const RelaxedCapture relaxed;
    float milliseconds = 0;
    TENON_CU(cuEventElapsedTime, &milliseconds, static_cast<Event&>(earlier).handle_, handle_);
    return milliseconds * 1e-3;
  }

  CUcontext context_;
  std::shared_ptr<BadIndexSlot> bad_index_;
  CUevent handle_ = nullptr;
};

}  // namespace

Stream::Stream(CUcontext context, CUstream borrowed, BadIndexPool& pool, GraphMemory& graph_memory)
    : context_(context),
      handle_(borrowed),
      is_borrowed_(borrowed != nullptr),
      bad_index_(std::make_shared<BadIndexSlot>(pool)),
      graph_memory_(graph_memory) {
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
  return scope.has_failed() ? 0 : capture_of(handle_).id;
}

std::shared_ptr<void> Stream::allocate_for_graph(std::uint64_t bytes) {
  const InContext scope(context_);
  const Capture capture = capture_of(handle_);
  return capture.id != 0 ? graph_memory_.allocate(handle_, capture, bytes) : nullptr;
}

void Stream::do_synchronize() {
  const NvtxRange range("wait");
  const InContext scope(context_);
  const RelaxedCapture relaxed;
  const std::uint64_t links = bad_index_->link_count();
  TENON_CU(cuStreamSynchronize, handle_);
  bad_index_->throw_if_bad();
  bad_index_->unlink_through(links);
}

IEvent* Stream::do_record(bool timed) {
  const InContext scope(context_);
  auto event = std::make_unique<Event>(context_, timed, bad_index_);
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
