// Device, pinned and managed memory. A handle is an address, the same on the host and every GPU.
#pragma once

#include <cstdint>

#include "cuda_hip/hardware.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::cuda_hip {

class Memory final : public plugin::MemoryResource {
 public:
  Memory(const Hardware& hardware, MemoryKind kind);

  void deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept override;

 private:
  Allocation do_allocate(const AllocationRequest& request) override;

  Context context_;
  std::uint64_t capacity_;
};

}  // namespace tenon::cuda_hip
