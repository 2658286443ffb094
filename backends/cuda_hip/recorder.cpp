#include "cuda_hip/recorder.hpp"

#include <memory>
#include <stdexcept>

#include "cuda_hip/scopes.hpp"

namespace tenon::cuda_hip {

/// Unlike a program's graph, a recording has scratch memory from the core, and a known lifetime.
class RecordingStream final : public Stream {
 public:
  RecordingStream(Context context, BadIndexPool& pool, GraphMemory& graph_memory)
      : Stream(context, nullptr, pool, graph_memory) {
    allow_capture();
  }

  bool is_recording() const override { return true; }
  std::shared_ptr<void> allocate_for_graph(std::uint64_t /*bytes*/) override { return nullptr; }
  void check_indices(const std::function<void(void*)>& launch) override {
    launch(bad_index()->record(false));
  }
};

class Recorder::Recording final : public IRecording {
 public:
  explicit Recording(Recorder& owner)
      : owner_(owner),
        stream_(owner.context_, owner.pool_, owner.graph_memory_),
        capture_(owner.mutex_) {
    const InContext scope(owner_.context_);
    // In any other mode, the capture would forbid some calls to the rest of the program.
    api.begin_capture(Stream::handle_of(&stream_), CaptureMode::relaxed);
    owner_.is_capturing_ = true;
  }

  IStream* stream() noexcept override { return &stream_; }

  Status finish(Message* message) noexcept override {
    return plugin::guard(message, [&] {
      const InContext scope(owner_.context_);
      const RelaxedCapture relaxed;
      api.end_capture.check(end_capture());
      api.instantiate_graph(&executable_, graph_, 0);
      return Status::ok;
    });
  }

  Status replay(IStream* stream, Message* message) noexcept override {
    return plugin::guard(message, [&] {
      const InContext scope(owner_.context_);
      const ProfilerRange range("replay");
      if (static_cast<Stream*>(stream)->capture().id != 0) {
        throw std::runtime_error(
            "a recording cannot be replayed into a graph capture; capture the calls themselves");
      }
      const std::lock_guard guard(replay_);  // A graph is not thread-safe.
      const auto link = [&] {
        if (!stream_.bad_index()->is_used()) return;
        static_cast<Stream*>(stream)->bad_index()->link(stream_.bad_index());
      };
      link();  // It may run out of memory, which must come before the launch.
      api.launch_graph(executable_, Stream::handle_of(stream));
      link();  // Another thread's wait may have unlinked it meanwhile.
      return Status::ok;
    });
  }

  void release() noexcept override {
    const ContextScope scope(owner_.context_);
    if (capture_) end_capture();
    if (!scope.has_failed()) {
      const RelaxedCapture relaxed;
      if (executable_ != nullptr) api.destroy_executable.attempt(executable_);
      if (graph_ != nullptr) api.destroy_graph.attempt(graph_);
    }
    delete this;
  }

 private:
  Result end_capture() noexcept {
    const Result code = api.end_capture.attempt(Stream::handle_of(&stream_), &graph_);
    owner_.is_capturing_ = false;
    capture_.unlock();
    return code;
  }

  Recorder& owner_;
  RecordingStream stream_;
  std::unique_lock<std::recursive_mutex> capture_;
  std::mutex replay_;
  GraphHandle graph_ = nullptr;
  ExecutableHandle executable_ = nullptr;
};

Status Recorder::begin(IRecording** recording, Message* message) noexcept {
  return plugin::guard(message, [&] { return *recording = new Recording(*this), Status::ok; });
}

void Recorder::synchronize_context() {
  const InContext scope(context_);
  const std::lock_guard guard(mutex_);
  if (is_capturing_) throw std::runtime_error("cannot wait for the GPU while recording");
  const RelaxedCapture relaxed;
  api.synchronize_context();
}

}  // namespace tenon::cuda_hip
