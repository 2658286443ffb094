// Recordings, as secondary command buffers.
#pragma once

#include "memory.hpp"
#include "tenon/plugin/recording.hpp"

namespace tenon::vulkan {

class Recorder final : public IRecorder {
 public:
  Recorder(const Hardware& hardware, Memory& arguments)
      : hardware_(hardware), arguments_(arguments) {}

  Status begin(IRecording** recording, Message* message) noexcept override;

 private:
  const Hardware& hardware_;
  Memory& arguments_;
};

}  // namespace tenon::vulkan
