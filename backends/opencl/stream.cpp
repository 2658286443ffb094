#include "stream.hpp"

#include <stdexcept>
#include <utility>

namespace tenon::opencl {
namespace {

class Marker final : public plugin::Event {
 public:
  Marker(cl_context context, Owned<cl_event> event, std::shared_ptr<PendingCommands> pending,
         std::uint64_t number)
      : context_(context),
        event_(std::move(event)),
        pending_(std::move(pending)),
        number_(number) {}

  cl_context context() const { return context_; }
  cl_event event() const { return event_.get(); }
  void* native_handle() noexcept override { return event(); }

 private:
  void do_wait() override {
    gpu::refuse_forked_child();
    cl_event marker = event();
    clWaitForEvents(1, &marker);  // One wake-up in place of many. `pending_` reports any failure.
    pending_->wait_through(number_);
    pending_->throw_failure();
  }

  bool is_done() override {
    gpu::refuse_forked_child();
    const cl_int status = status_of(event());
    return status < 0 ? pending_->has_finished(number_) : status == CL_COMPLETE;
  }

  double do_seconds_since(IEvent& earlier) override {
    const cl_ulong elapsed = nanoseconds() - static_cast<Marker&>(earlier).nanoseconds();
    return static_cast<double>(static_cast<cl_long>(elapsed)) * 1e-9;
  }

  cl_ulong nanoseconds() const {
    return TENON_CL_QUERY(cl_ulong, clGetEventProfilingInfo, event(), CL_PROFILING_COMMAND_END);
  }

  cl_context context_;
  Owned<cl_event> event_;
  std::shared_ptr<PendingCommands> pending_;
  std::uint64_t number_;
};

}  // namespace

Queue::Queue(const Hardware& hardware, cl_command_queue borrowed)
    : context_(hardware.context.get()) {
  if (borrowed == nullptr) {
    queue_ =
        TENON_CL_CREATE(clCreateCommandQueue, context_, hardware.id, CL_QUEUE_PROFILING_ENABLE);
    return;
  }
  if (TENON_CL_QUERY(cl_context, clGetCommandQueueInfo, borrowed, CL_QUEUE_CONTEXT) != context_) {
    throw std::invalid_argument(
        "the cl_command_queue is of another context; make it in the one that "
        "device.extension<IOpenCL>() gives");
  }
  const auto properties = TENON_CL_QUERY(cl_command_queue_properties, clGetCommandQueueInfo,
                                         borrowed, CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    throw std::invalid_argument(
        "the cl_command_queue runs out of order; make it without "
        "CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE");
  }
  has_clock_ = (properties & CL_QUEUE_PROFILING_ENABLE) != 0;
  TENON_CL_CALL(clRetainCommandQueue, borrowed);
  queue_.reset(borrowed);
}

void Queue::check_indices(const std::function<void(void*)>& launch) {
  const std::lock_guard guard(bad_index_mutex_);
  if (!bad_index_) {
    bad_index_ = TENON_CL_CREATE(clCreateBuffer, context_, CL_MEM_READ_WRITE, sizeof(gpu::BadIndex),
                                 nullptr);
  }
  if (!is_checking_) {
    const gpu::BadIndex none{};
    TENON_CL_ENQUEUE(*this, clEnqueueFillBuffer, bad_index_.get(), &none, sizeof none, 0,
                     sizeof none);
    is_checking_ = true;
  }
  launch(bad_index_.get());
}

void Queue::collect_bad_index() {
  const std::lock_guard guard(bad_index_mutex_);
  if (!is_checking_) return;
  auto report = std::make_unique<gpu::BadIndex>();
  const auto read = [&, host = report.get()](cl_event* event) {
    return clEnqueueReadBuffer(queue_.get(), bad_index_.get(), CL_FALSE, 0, sizeof *host, host, 0,
                               nullptr, event);
  };
  submit("clEnqueueReadBuffer", read, std::move(report));
  is_checking_ = false;
}

// Mesa 22's rusticl returns from `clFinish` without waiting for commands that were already flushed.
cl_int Queue::finish() {
  const std::uint64_t last = pending_->last_number();
  const cl_int code = clFinish(queue_.get());
  if (code != CL_INVALID_COMMAND_QUEUE) pending_->wait_through(last);
  return code;
}

void Queue::do_synchronize() {
  gpu::refuse_forked_child();
  try {
    collect_bad_index();
  } catch (const std::exception&) {
    finish();  // A wait that fails must still see the work end.
    throw;
  }
  const cl_int code = finish();
  if (code == CL_INVALID_COMMAND_QUEUE) {
    // This holds a reference to the queue, so only a fault can have ended it.
    throw DeviceLost("clFinish: CL_INVALID_COMMAND_QUEUE, after a fault on the device");
  }
  pending_->throw_failure();
  check(code, "clFinish");
}

IEvent* Queue::do_record(bool timed) {
  gpu::refuse_forked_child();
  if (timed && !has_clock_) {
    throw std::invalid_argument(
        "a timed event needs a cl_command_queue that was made with CL_QUEUE_PROFILING_ENABLE");
  }
  collect_bad_index();
  Owned<cl_event> marker;
  const std::uint64_t number = submit("clEnqueueMarkerWithWaitList", [&](cl_event* event) {
    const cl_int code = clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, event);
    if (code == CL_SUCCESS && clRetainEvent(*event) == CL_SUCCESS) marker.reset(*event);
    return code;
  });
  return new Marker(context_, std::move(marker), pending_, number);
}

bool Queue::try_wait(IEvent& event) {
  gpu::refuse_forked_child();
  const auto& marker = static_cast<Marker&>(event);
  cl_event awaited = marker.event();
  // What waits for a failed event is the driver's choice, and may never run.
  if (marker.context() != context_ || status_of(awaited) < 0) return false;
  submit("clEnqueueBarrierWithWaitList", [&](cl_event* barrier) {
    return clEnqueueBarrierWithWaitList(queue_.get(), 1, &awaited, barrier);
  });
  return true;
}

}  // namespace tenon::opencl
