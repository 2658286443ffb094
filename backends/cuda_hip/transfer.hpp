// Queues a device's copies of plain bytes.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "cuda_hip/hardware.hpp"
#include "gpu/transfer.hpp"

namespace tenon::cuda_hip {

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

  /// The context of that device, with access to its memory enabled, unless there can be none.
  std::optional<Context> peer_context(std::int32_t index);

  const Hardware& hardware_;
  std::mutex mutex_;
  std::map<std::int32_t, std::optional<Context>> peers_;
};

}  // namespace tenon::cuda_hip
