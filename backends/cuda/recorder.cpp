#include "recorder.hpp"

#include <memory>
#include <stdexcept>

#include "scopes.hpp"

namespace tenon::cuda {

/// Unlike a program's graph, a recording has scratch memory from the core, and a known lifetime.
class RecordingStream final : public Stream {
 public:
  using Stream::Stream;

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
        stream_(owner.context_, nullptr, owner.pool_, owner.graph_memory_),
        capture_(owner.mutex_) {
    const InContext scope(owner_.context_);
    // In any other mode, the capture would forbid some calls to the rest of the program.
    TENON_CU(cuStreamBeginCapture, Stream::handle_of(&stream_), CU_STREAM_CAPTURE_MODE_RELAXED);
    owner_.is_capturing_ = true;
  }

  IStream* stream() noexcept override { return &stream_; }

  Status finish(Message* message) noexcept override {
    return plugin::guard(message, [&] {
      const InContext scope(owner_.context_);
      const RelaxedCapture relaxed;
      check(end_capture(), "cuStreamEndCapture");
      TENON_CU(cuGraphInstantiateWithFlags, &executable_, graph_, 0);
      return Status::ok;
    });
  }

  Status replay(IStream* stream, Message* message) noexcept override {
    return plugin::guard(message, [&] {
      const InContext scope(owner_.context_);
      const NvtxRange range("replay");
      if (capture_of(Stream::handle_of(stream)).id != 0) {
        throw std::runtime_error(
            "a recording cannot be replayed into a graph capture; capture the calls themselves");
      }
      const std::lock_guard guard(replay_);  // A graph is not thread-safe.
      const auto link = [&] {
        if (!stream_.bad_index()->is_used()) return;
        static_cast<Stream*>(stream)->bad_index()->link(stream_.bad_index());
      };
      link();  // It may run out of memory, which must come before the launch.
      TENON_CU(cuGraphLaunch, executable_, Stream::handle_of(stream));
      link();  // Another thread's wait may have unlinked it meanwhile.
      return Status::ok;
    });
  }

  void release() noexcept override {
    const ContextScope scope(owner_.context_);
    if (capture_) end_capture();
    if (!scope.has_failed()) {
      const RelaxedCapture relaxed;
      if (executable_ != nullptr) api.cuGraphExecDestroy(executable_);
      if (graph_ != nullptr) api.cuGraphDestroy(graph_);
    }
    delete this;
  }

 private:
  CUresult end_capture() noexcept {
    const CUresult code = api.cuStreamEndCapture(Stream::handle_of(&stream_), &graph_);
    owner_.is_capturing_ = false;
    capture_.unlock();
    return code;
  }

  Recorder& owner_;
  RecordingStream stream_;
  std::unique_lock<std::recursive_mutex> capture_;
  std::mutex replay_;
  CUgraph graph_ = nullptr;
  CUgraphExec executable_ = nullptr;
};

Status Recorder::begin(IRecording** recording, Message* message) noexcept {
  return plugin::guard(message, [&] { return *recording = new Recording(*this), Status::ok; });
}

void Recorder::synchronize_context() {
  const InContext scope(context_);
  const std::lock_guard guard(mutex_);
  if (is_capturing_) throw std::runtime_error("cannot wait for the GPU while recording");
  const RelaxedCapture relaxed;
  check(api.cuCtxSynchronize(), "cuCtxSynchronize");
}

}  // namespace tenon::cuda
