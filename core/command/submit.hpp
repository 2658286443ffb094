// The one point at which work reaches a backend.
#pragma once

#include <concepts>
#include <forward_list>
#include <functional>
#include <memory>
#include <mutex>

#include "command/recorder.hpp"
#include "device/current_stream.hpp"
#include "device/profiling.hpp"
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

/// Whether its queued work may report an index that is out of range.
constexpr bool checks_indices(const Command auto& command) {
  if constexpr (requires { command.checks_indices; }) return command.checks_indices;
  return false;
}

/// The default way to learn a command's `Work`.
struct OwnWork {
  Work operator()(const auto& command) const { return command.work(); }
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

/// Runs `job`, which returns a status, between the marks of a profiler.
Status run_profiled(DeviceState& device, Timeline* queue, const char* operation, Work work,
                    const std::function<Status()>& job);

/// Has `device` run `command` on its current stream, after the earlier uses of its operands. False
/// if the device declines. An error starts with `operation`, `preposition` and the device's name.
template <Command C, class Measure = OwnWork>
bool run_now(DeviceState& device, const C& command, const char* operation,
             const char* preposition = "on", Measure measure = {}) {
  Timeline* const queue = queue_of(device);
  if (queue != nullptr) device.require_alive();
  command.for_each_operand([&](Storage& storage, Access access) {
    queue != nullptr ? storage.usage.order(queue, access) : storage.wait_for_host(access);
  });
  Scratch scratch(device);
  plugin::Reply reply;
  const JobContext context{queue != nullptr ? queue->stream() : nullptr, &scratch};
  const auto run = [&] {
    const Status status = command.run(device, context, reply.message());
    if (queue != nullptr) {  // Even a command that fails may have queued work.
      const Ticket ticket = status == Status::ok ? queue->submit(operation, checks_indices(command))
                                                 : queue->submit();
      command.for_each_operand(
          [&](Storage& storage, Access access) { storage.usage.record(*queue, ticket, access); });
      scratch.record_use(*queue, ticket);
    }
    return status;
  };
  const Status status =
      is_profiling() ? run_profiled(device, queue, operation, measure(command), std::cref(run))
                     : run();
  return device.check(status, reply, operation, preposition);
}

template <Command C>
[[gnu::noinline]] void record_command(Recorder& recorder, const DeviceState& device,
                                      const C& command, const char* operation, Work work,
                                      std::function<void()> otherwise) {
  const auto run = [kept = std::make_shared<const C>(command)](auto&&... arguments) {
    return kept->run(arguments...);
  };
  Step step{operation, {}, run, std::move(otherwise), true, checks_indices(command), work};
  command.for_each_operand([&](Storage& storage, Access access) {
    step.operands.push_back({&storage, access});
  });
  recorder.add(device, std::move(step));
}

/// As `run_now`, unless the thread is recording. A replay may then find that the device declines,
/// so `make_otherwise()` must give a function that does the work in another way.
template <Command C, class MakeOtherwise, class Measure = OwnWork>
bool submit(DeviceState& device, const C& command, const char* operation,
            MakeOtherwise make_otherwise, Measure measure = {}) {
  Recorder* const recorder = RecordingScope::current();
  if (recorder == nullptr) [[likely]]
    return run_now(device, command, operation, "on", measure);
  record_command(*recorder, device, command, operation, measure(command), make_otherwise());
  return true;
}

}  // namespace tenon::detail
