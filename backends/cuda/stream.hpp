// Streams and events.
#pragma once

#include <cstdint>
#include <memory>

#include "api.hpp"
#include "bad_index.hpp"
#include "gpu/stream.hpp"
#include "graph_memory.hpp"

namespace tenon::cuda {

class Stream : public gpu::Stream {
 public:
  /// Makes a stream if `borrowed` is null. Throws if that stream does not suit.
  Stream(CUcontext context, CUstream borrowed, BadIndexPool& pool, GraphMemory& graph_memory);
  ~Stream() override;

  static CUstream handle_of(IStream* stream) { return static_cast<Stream*>(stream)->handle_; }

  std::uint64_t capture_id() noexcept override;
  void* native_handle() noexcept override { return handle_; }
  void check_indices(const std::function<void(void*)>& launch) override {
    launch(bad_index_->record(capture_id() != 0));
  }
  std::shared_ptr<void> allocate_for_graph(std::uint64_t bytes) override;

  const std::shared_ptr<BadIndexSlot>& bad_index() const { return bad_index_; }

 private:
  void do_synchronize() override;
  IEvent* do_record(bool timed) override;
  bool try_wait(IEvent& event) override;

  CUcontext context_;
  CUstream handle_;
  bool is_borrowed_;
  std::shared_ptr<BadIndexSlot> bad_index_;
  GraphMemory& graph_memory_;
};

}  // namespace tenon::cuda
