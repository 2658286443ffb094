// Streams and events.
#pragma once

#include <cstdint>

#include "api.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::cuda {

class Stream final : public plugin::Stream {
 public:
  /// Makes a stream if `borrowed` is null. Throws if that stream does not suit.
  Stream(CUcontext context, CUstream borrowed);
  ~Stream() override;

  static CUstream handle_of(IStream* stream) { return static_cast<Stream*>(stream)->handle_; }

  std::uint64_t capture_id() noexcept override;
  void* native_handle() noexcept override { return handle_; }

 private:
  void do_synchronize() override;
  IEvent* do_record(bool timed) override;
  bool try_wait(IEvent& event) override;

  CUcontext context_;
  CUstream handle_;
  bool is_borrowed_;
};

}  // namespace tenon::cuda
