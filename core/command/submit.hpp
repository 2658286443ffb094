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

/// A job and its operands. A copy of it, or what its `keep()` gives, can run later, if the storages
/// that it names are kept alive.
template <class T>
concept Command = requires(const T& command, void (*visit)(Storage&, Access), DeviceState& device,
                           const JobContext& context, Message* message) {
  command.for_each_operand(visit);
  { command.run(device, context, message) } -> std::same_as<Status>;
};

/// Whether its queued work may report an index that is out of range.
constexpr bool checks_indices(const Command auto& command) {
  if constexpr (requires { command.checks_indices; }) return command.checks_indices;
  return false;
}

template <Command C>
auto keep(const C& command) {
  if constexpr (requires { command.keep(); }) {
    return command.keep();
  } else {
    return std::make_shared<const C>(command);
  }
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

/// A command of any type, so that the path with streams and the profiler is compiled once.
class ICommand {
 public:
  virtual void for_each_operand(const std::function<void(Storage&, Access)>& visit) const = 0;
  virtual Status run(DeviceState& device, const JobContext& context, Message* message) const = 0;
  virtual Work work() const = 0;

  bool checks_indices = false;

 protected:
  ~ICommand() = default;
};

template <Command C, class Measure>
class CommandView final : public ICommand {
 public:
  CommandView(const C& command, Measure measure) : command_(command), measure_(measure) {
    checks_indices = detail::checks_indices(command);
  }

  void for_each_operand(const std::function<void(Storage&, Access)>& visit) const override {
    command_.for_each_operand(std::cref(visit));
  }
  Status run(DeviceState& device, const JobContext& context, Message* message) const override {
    return command_.run(device, context, message);
  }
  Work work() const override { return measure_(command_); }

 private:
  const C& command_;
  Measure measure_;
};

/// As `run_now`, on any device, and with the profiler's marks.
bool run_in_order(DeviceState& device, const ICommand& command, const char* operation,
                  const char* preposition);

/// Has `device` run `command` on its current stream, after the earlier uses of its operands. False
/// if the device declines. An error starts with `operation`, `preposition` and the device's name.
template <Command C, class Measure = OwnWork>
bool run_now(DeviceState& device, const C& command, const char* operation,
             const char* preposition = "on", Measure measure = {}) {
  // Mostly the cpu has nothing to wait for, and no profiler to tell.
  bool is_plain = device.is_host && !is_profiling();
  command.for_each_operand([&](Storage& storage, Access) { is_plain &= storage.never_waits(); });
  if (!is_plain) return run_in_order(device, CommandView(command, measure), operation, preposition);
  Scratch scratch(device);
  plugin::Reply reply;
  const Status status = command.run(device, {nullptr, &scratch}, reply.message());
  return device.check(status, reply, operation, preposition);
}

template <Command C>
[[gnu::cold, gnu::noinline]] void record_command(Recorder& recorder, const DeviceState& device,
                                                 const C& command, const char* operation, Work work,
                                                 std::function<void()> otherwise) {
  const auto run = [kept = keep(command)](auto&&... arguments) { return kept->run(arguments...); };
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
