#include "command/submit.hpp"

#include <optional>

namespace tenon::detail {

Status Scratch::allocate(std::uint64_t bytes, void** handle, Message* message) noexcept {
  return plugin::guard(message, [&] {
    const std::lock_guard guard(mutex_);
    *handle = blocks_.emplace_front(Storage::scratch(device_, bytes))->handle;
    return Status::ok;
  });
}

bool run_in_order(DeviceState& device, const ICommand& command, const char* operation,
                  const char* preposition) {
  Timeline* const queue = queue_of(device);
  if (queue != nullptr) device.require_alive();
  command.for_each_operand([queue](Storage& storage, Access access) {
    queue != nullptr ? storage.usage.order(queue, access) : storage.wait_for_host(access);
  });
  Scratch scratch(device);
  plugin::Reply reply;
  const JobContext context{queue != nullptr ? queue->stream() : nullptr, &scratch};
  Work work;
  std::optional<ProfiledCall> profiled;
  if (is_profiling()) {
    work = command.work();
    profiled = begin_call(operation, device, queue);
  }
  const Status status = command.run(device, context, reply.message());
  if (queue != nullptr) {  // Even a command that fails may have queued work.
    const Ticket ticket =
        status == Status::ok ? queue->submit(operation, command.checks_indices) : queue->submit();
    command.for_each_operand([queue, ticket](Storage& storage, Access access) {
      storage.usage.record(*queue, ticket, access);
    });
    scratch.record_use(*queue, ticket);
  }
  if (profiled && status == Status::ok) end_call(*profiled, queue, work);
  return device.check(status, reply, operation, preposition);
}

}  // namespace tenon::detail
