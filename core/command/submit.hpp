// The one point at which work reaches a backend.
#pragma once

#include <concepts>
#include <forward_list>
#include <functional>
#include <memory>
#include <mutex>

#include "command/recorder.hpp"
#include "device/current_stream.hpp"
#include "device/recording_scope.hpp"
#include "storage/storage.hpp"
#include "tenon/plugin/compute.hpp"

namespace tenon::detail {

/// A job and its operands, as a value. It owns its extents, strides and numbers, so a copy of it
/// can run later, if the storages that it names are kept alive.
template <class T>
concept Command = std::copy_constructible<T> &&
    requires(const T& command, void (*visit)(Storage&, Access), DeviceState& device,
             const JobContext& context, Message* message) {
  command.for_each_operand(visit);
  { command.run(device, context, message) } -> std::same_as<Status>;
};

/// The scratch memory of one command.
class Scratch final : public IScratch {
 public:
  explicit Scratch(DeviceState& device) : device_(device) {}

  Status allocate(std::uint64_t bytes, void** handle, Message* message) noexcept override;

  void record_use(Timeline& queue, Ticket ticket) noexcept {
    for (const Storage::Ptr& block : blocks_) block->usage.record(queue, ticket, Access::write);
  }

 private:
  DeviceState& device_;
  std::mutex mutex_;
  std::forward_list<Storage::Ptr> blocks_;
};

/// Has `device` run `command` on its current stream, after the earlier uses of its operands. False
/// if the device declines. An error starts with `operation`, `preposition` and the device's name.
template <Command C>
bool run_now(DeviceState& device, const C& command, const char* operation,
             const char* preposition = "on") {
  Timeline* const queue = queue_of(device);
  if (queue != nullptr) device.require_alive();
  command.for_each_operand([&](Storage& storage, Access access) {
    queue != nullptr ? storage.usage.order(queue, access) : storage.wait_for_host(access);
  });
  Scratch scratch(device);
  plugin::Reply reply;
  const JobContext context{queue != nullptr ? queue->stream() : nullptr, &scratch};
  const Status status = command.run(device, context, reply.message());
  if (queue != nullptr) {  // Even a command that fails may have queued work.
    const Ticket ticket = queue->submit();
    command.for_each_operand(
        [&](Storage& storage, Access access) { storage.usage.record(*queue, ticket, access); });
    scratch.record_use(*queue, ticket);
  }
  return device.check(status, reply, operation, preposition);
}

template <Command C>
[[gnu::noinline]] void record_command(Recorder& recorder, const DeviceState& device,
                                      const C& command, const char* operation,
                                      std::function<void()> otherwise) {
  const auto run = [kept = std::make_shared<const C>(command)](auto&&... arguments) {
    return kept->run(arguments...);
  };
  Step step{operation, {}, run, std::move(otherwise)};
  command.for_each_operand([&](Storage& storage, Access access) {
    step.operands.push_back({&storage, access});
  });
  recorder.add(device, std::move(step));
}

/// As `run_now`, unless the thread is recording. A replay may then find that the device declines,
/// so `make_otherwise()` must give a function that does the work in another way.
template <Command C, class MakeOtherwise>
bool submit(DeviceState& device, const C& command, const char* operation,
            MakeOtherwise make_otherwise) {
  Recorder* const recorder = RecordingScope::current();
  if (recorder == nullptr) [[likely]]
    return run_now(device, command, operation);
  record_command(*recorder, device, command, operation, make_otherwise());
  return true;
}

}  // namespace tenon::detail
