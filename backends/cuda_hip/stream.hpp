// Streams and events.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "cuda_hip/api.hpp"
#include "cuda_hip/bad_index.hpp"
#include "cuda_hip/graph_memory.hpp"
#include "gpu/stream.hpp"

namespace tenon::cuda_hip {

class Stream : public gpu::Stream {
 public:
  /// Makes a stream if `borrowed` is null. Throws if that stream does not suit.
  Stream(Context context, StreamHandle borrowed, BadIndexPool& pool, GraphMemory& graph_memory);
  ~Stream() override;

  static StreamHandle handle_of(IStream* stream) { return static_cast<Stream*>(stream)->handle_; }

  /// With the context current.
  Capture capture() const noexcept;

  std::uint64_t capture_id() noexcept override;
  void* native_handle() noexcept override { return allow_capture(), handle_; }
  void check_indices(const std::function<void(void*)>& launch) override {
    launch(bad_index_->record(capture_id() != 0));
  }
  std::shared_ptr<void> allocate_for_graph(std::uint64_t bytes) override;

  const std::shared_ptr<BadIndexSlot>& bad_index() const { return bad_index_; }

 protected:
  void allow_capture() noexcept { may_be_captured_ = true; }

 private:
  void do_synchronize() override;
  IEvent* do_record(bool timed) override;
  bool try_wait(IEvent& event) override;

  Context context_;
  StreamHandle handle_;
  bool is_borrowed_;
  /// Nobody can capture a stream without its handle, so until then the driver need not be asked.
  std::atomic<bool> may_be_captured_;
  std::shared_ptr<BadIndexSlot> bad_index_;
  GraphMemory& graph_memory_;
};

}  // namespace tenon::cuda_hip
