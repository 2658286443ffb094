// Streams and events.
#pragma once

#include <cstdint>
#include <memory>

#include "api.hpp"
#include "bad_index.hpp"
#include "gpu/stream.hpp"

namespace tenon::cuda {

class Stream final : public gpu::Stream {
 public:
  /// Makes a stream if `borrowed` is null. Throws if that stream does not suit.
  Stream(CUcontext context, CUstream borrowed, BadIndexPool& pool);
  ~Stream() override;

  static CUstream handle_of(IStream* stream) { return static_cast<Stream*>(stream)->handle_; }

  std::uint64_t capture_id() noexcept override;
  void* native_handle() noexcept override { return handle_; }
  void watch_indices(const std::function<void(void*)>& launch) override {
    launch(watch_->record(capture_id() != 0));
  }

 private:
  void do_synchronize() override;
  IEvent* do_record(bool timed) override;
  bool try_wait(IEvent& event) override;

  CUcontext context_;
  CUstream handle_;
  bool is_borrowed_;
  std::shared_ptr<IndexWatch> watch_;
};

}  // namespace tenon::cuda
