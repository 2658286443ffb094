#include "pending_commands.hpp"

#include <utility>

#include "gpu/stream.hpp"

namespace tenon::opencl {
namespace {

/// So many commands gather before the driver is asked about them.
constexpr std::size_t commands_per_poll = 32;

}  // namespace

cl_int status_of(cl_event event) {
  cl_int status = CL_COMPLETE;
  const cl_int code =
      clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return code != CL_SUCCESS ? code : status;
}

std::shared_ptr<PendingCommands> PendingCommands::make() {
  gpu::refuse_forked_child();
  auto pending = std::make_shared<PendingCommands>();
  gpu::keep_until_finished(pending);
  return pending;
}

std::uint64_t PendingCommands::add(cl_event event, const char* operation,
                                   std::unique_ptr<gpu::BadIndex> report) {
  Command command{Owned<cl_event>(event), operation, std::move(report)};
  gpu::finish_work_at_exit();
  try {
    const std::lock_guard guard(mutex_);
    if (commands_.size() % commands_per_poll == 0) drop_finished();
    commands_.push_back(std::move(command));
    return dropped_ + commands_.size();
  } catch (const std::bad_alloc&) {
    clWaitForEvents(1, &event);  // It may write to the report, and nothing else would wait for it.
    throw;
  }
}

void PendingCommands::wait_through(std::uint64_t number) {
  while (true) {
    std::unique_lock guard(mutex_);
    drop_finished();
    if (dropped_ >= number) return;
    cl_event event = commands_.front().event.get();
    TENON_CL_CALL(clRetainEvent, event);
    const Owned<cl_event> oldest(event);
    guard.unlock();
    const cl_int code = clWaitForEvents(1, &event);
    if (status_of(event) > CL_COMPLETE) check(code, "clWaitForEvents");
  }
}

void PendingCommands::throw_failure() {
  const std::lock_guard guard(mutex_);
  drop_finished();
  if (const auto failure = std::exchange(failure_, std::nullopt)) {
    if (failure->code == CL_SUCCESS) gpu::throw_bad_index(failure->bad_index);
    fail(failure->code, failure->operation);
  }
}

std::uint64_t PendingCommands::last_number() {
  const std::lock_guard guard(mutex_);
  return dropped_ + commands_.size();
}

bool PendingCommands::has_finished(std::uint64_t number) {
  const std::lock_guard guard(mutex_);
  drop_finished();
  return commands_.empty() || dropped_ >= number;
}

void PendingCommands::drop_finished() {
  for (; !commands_.empty(); commands_.pop_front(), ++dropped_) {
    const auto& [event, operation, report] = commands_.front();
    const cl_int status = status_of(event.get());
    if (status > CL_COMPLETE) return;
    const gpu::BadIndex bad_index = report ? *report : gpu::BadIndex{};
    if ((status < 0 || bad_index.extent != 0) && !failure_)
      failure_ = {status, operation, bad_index};
  }
}

}  // namespace tenon::opencl
