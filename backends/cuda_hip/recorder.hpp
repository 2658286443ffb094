// Recordings, as graphs that are captured from a stream of their own.
#pragma once

#include <mutex>

#include "cuda_hip/stream.hpp"
#include "tenon/plugin/recording.hpp"

namespace tenon::cuda_hip {

/// One device's. It captures one recording at a time.
class Recorder final : public IRecorder {
 public:
  Recorder(Context context, BadIndexPool& pool, GraphMemory& graph_memory)
      : context_(context), pool_(pool), graph_memory_(graph_memory) {}

  Status begin(IRecording** recording, Message* message) noexcept override;

  /// Waits for the whole GPU. That would ruin a capture, so it waits for another thread's to end,
  /// and throws during this thread's.
  void synchronize_context();

 private:
  class Recording;

  Context context_;
  BadIndexPool& pool_;
  GraphMemory& graph_memory_;
  std::recursive_mutex mutex_;  ///< Held throughout a capture.
  bool is_capturing_ = false;
};

}  // namespace tenon::cuda_hip
