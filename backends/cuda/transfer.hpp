// Queues a device's copies of plain bytes.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "gpu/transfer.hpp"
#include "hardware.hpp"

namespace tenon::cuda {

class Transfer final : public gpu::Transfer {
 public:
  Transfer(const Hardware& hardware, gpu::KernelCache& kernels)
      : gpu::Transfer(kernels), hardware_(hardware) {}

 private:
  void do_upload(const ByteJob& job) override;
  void do_download(const ByteJob& job) override;
  void copy_bytes(const gpu::ByteCopy& copy) override;
  bool try_copy_from_peer(const PeerJob& job) override;

  void queue_copy(const char* name, const gpu::ByteCopy& copy) const;

  /// The context of that device, with access to its memory enabled, or null if there can be none.
  CUcontext peer_context(std::int32_t index);

  const Hardware& hardware_;
  std::mutex mutex_;
  std::map<std::int32_t, CUcontext> peers_;
};

}  // namespace tenon::cuda
