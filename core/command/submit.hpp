// The one point at which work reaches a backend.
#pragma once

#include <concepts>
#include <forward_list>
#include <mutex>

#include "device/current_stream.hpp"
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

/// One command's place in its stream, and its scratch memory. When it ends, the operands and the
/// scratch memory record their use.
class Submission final : public IScratch {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only `count_` operands are read.
  explicit Submission(DeviceState& device) : device_(device), queue_(queue_of(device)) {
    if (queue_ != nullptr) device.require_alive();
  }
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission() {
    if (queue_ != nullptr) record_uses();
  }

  /// Orders the stream after the earlier uses of `storage`.
  void add(Storage& storage, Access access) {
    if (queue_ == nullptr) return storage.wait_for_host(access);
    storage.usage.order(queue_, access);
    operands_[count_++] = {&storage, access};
  }

  JobContext context() { return {queue_ != nullptr ? queue_->stream() : nullptr, this}; }
  Status allocate(std::uint64_t bytes, void** handle, Message* message) noexcept override;

 private:
  struct Operand {
    Storage* storage;
    Access access;
  };

  void record_uses() noexcept;

  DeviceState& device_;
  Timeline* queue_;  ///< Null on the cpu.
  int count_ = 0;
  Operand operands_[1 + most_program_inputs];
  std::mutex scratch_mutex_;
  std::forward_list<Storage::Ptr> scratch_;
};

/// Has `device` run `command` on its current stream, after the earlier uses of its operands. False
/// if the device declines. An error starts with `operation`, `preposition` and the device's name.
template <Command C>
bool submit(DeviceState& device, const C& command, const char* operation,
            const char* preposition = "on") {
  Submission submission(device);
  command.for_each_operand(
      [&](Storage& storage, Access access) { submission.add(storage, access); });
  plugin::Reply reply;
  const Status status = command.run(device, submission.context(), reply.message());
  return device.check(status, reply, operation, preposition);
}

}  // namespace tenon::detail
