// A device's copies of plain bytes.
#pragma once

#include "gpu/transfer.hpp"
#include "memory.hpp"

namespace tenon::vulkan {

/// A queue can copy only to and from memory that Vulkan allocated. So a transfer of pageable memory
/// waits for its stream, and is done when it returns. It declines peer copies.
class Transfer final : public gpu::Transfer {
 public:
  Transfer(gpu::KernelCache& kernels, Memory& device, Memory& pinned)
      : gpu::Transfer(kernels), device_(device), pinned_(pinned) {}

 private:
  void do_upload(const ByteJob& job) override { transfer(job, true); }
  void do_download(const ByteJob& job) override { transfer(job, false); }
  void copy_bytes(const gpu::ByteCopy& copy) override;

  void transfer(const ByteJob& job, bool is_upload);

  Memory& device_;
  Memory& pinned_;
};

}  // namespace tenon::vulkan
