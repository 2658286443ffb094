#include "recorder.hpp"

#include <memory>
#include <stdexcept>

#include "stream.hpp"

namespace tenon::vulkan {
namespace {

/// The core calls none of the methods of `IStream`.
class RecordingStream final : public Stream {
 public:
  RecordingStream(const Hardware& hardware, Memory& arguments)
      : commands(
            std::make_shared<Commands>(hardware, arguments, VK_COMMAND_BUFFER_LEVEL_SECONDARY)),
        arguments_(arguments) {}

  std::shared_ptr<Commands> commands;
  std::shared_ptr<BadIndexSlot> bad_index;  ///< Null if no job has indices.

 private:
  bool is_recording() const override { return true; }
  void add(const std::function<void(Commands&)>& record) override { record(*commands); }

  void check_indices(const std::function<void(void*)>& launch) override {
    if (!bad_index) bad_index = std::make_shared<BadIndexSlot>(arguments_);
    launch(bad_index->handle());
  }

  void do_synchronize() override { throw std::logic_error("a recording cannot be waited for"); }
  IEvent* do_record(bool /*timed*/) override {
    throw std::logic_error("a recording has no events");
  }
  bool try_wait(IEvent& /*event*/) override { return false; }

  Memory& arguments_;
};

class Recording final : public IRecording {
 public:
  Recording(const Hardware& hardware, Memory& arguments) : stream_(hardware, arguments) {}

  IStream* stream() noexcept override { return &stream_; }

  Status finish(Message* message) noexcept override {
    return plugin::guard(message, [&] { return buffer_ = stream_.commands->finish(), Status::ok; });
  }

  Status replay(IStream* stream, Message* message) noexcept override {
    const auto execute = [this](Commands& batch) {
      batch.hold(stream_.commands);
      api.vkCmdExecuteCommands(batch.next(), 1, &buffer_);
    };
    return plugin::guard(message, [&] {
      return RunningStream::timeline_of(stream).add(execute, stream_.bad_index), Status::ok;
    });
  }

  void release() noexcept override { delete this; }

 private:
  RecordingStream stream_;
  VkCommandBuffer buffer_ = nullptr;
};

}  // namespace

Status Recorder::begin(IRecording** recording, Message* message) noexcept {
  return plugin::guard(
      message, [&] { return *recording = new Recording(hardware_, arguments_), Status::ok; });
}

}  // namespace tenon::vulkan
