// The cpu's allocator.
#pragma once

#include "tenon/plugin/sdk.hpp"

namespace tenon::cpu {

/// Small blocks come from the heap, and large ones straight from the kernel, in huge pages.
class HostMemory final : public plugin::MemoryResource {
 public:
  HostMemory(std::uint32_t line_bytes, std::uint32_t simd_bytes);

  void deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept override;

 private:
  Allocation do_allocate(const AllocationRequest& request) override;
};

}  // namespace tenon::cpu
