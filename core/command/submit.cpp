#include "command/submit.hpp"

namespace tenon::detail {

Status Scratch::allocate(std::uint64_t bytes, void** handle, Message* message) noexcept {
  return plugin::guard(message, [&] {
    const std::lock_guard guard(mutex_);
    *handle = blocks_.emplace_front(Storage::scratch(device_, bytes))->handle;
    return Status::ok;
  });
}

Status run_profiled(DeviceState& device, Timeline* queue, const char* operation, Work work,
                    const std::function<Status()>& job) {
  ProfiledCall call = begin_call(operation, device, queue);
  const Status status = job();
  if (status == Status::ok) end_call(call, queue, work);
  return status;
}

}  // namespace tenon::detail
