// Queues a device's copies and fills.
#pragma once

#include "gpu/planner.hpp"
#include "kernels.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::opencl {

/// It declines peer copies, because no two devices share a context.
class Transfer final : public plugin::TransferOps {
 public:
  Transfer(const Hardware& hardware, IHost& host);

 private:
  void do_upload(const ByteJob& job) override;
  void do_download(const ByteJob& job) override;
  bool try_copy(const CopyJob& job) override;
  bool try_fill(const FillJob& job) override;

  bool has_kernels_;
  gpu::Planner planner_;
  Kernels kernels_;
};

}  // namespace tenon::opencl
