// A device's own memory, and pinned host memory.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "hardware.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::opencl {

/// Makes buffers whose memory is really there. OpenCL itself may put that off until a buffer's
/// first use, when running out can no longer be recovered from.
class BufferResource : public plugin::MemoryResource {
 protected:
  BufferResource(const Hardware& hardware, const MemoryTraits& traits);

  Owned<cl_mem> create_buffer(cl_mem_flags flags, std::uint64_t bytes) const;

  /// Its own, so that an allocation waits for no stream.
  cl_command_queue queue() const { return queue_.get(); }

 private:
  cl_context context_;
  std::uint64_t max_buffer_bytes_;
  Owned<cl_command_queue> queue_;
};

/// A handle is a `cl_mem`.
class DeviceMemory final : public BufferResource {
 public:
  explicit DeviceMemory(const Hardware& hardware);
  void deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept override;

 private:
  Allocation do_allocate(const AllocationRequest& request) override;
  Owned<cl_mem> create_resident_buffer(std::uint64_t bytes) const;

  cl_mem_flags flags_;
  std::uint64_t capacity_;
  std::atomic<std::uint64_t> used_{0};
};

/// A handle is the address of a buffer that stays mapped, which drivers transfer without staging.
class PinnedMemory final : public BufferResource {
 public:
  explicit PinnedMemory(const Hardware& hardware);
  void deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept override;

 private:
  Allocation do_allocate(const AllocationRequest& request) override;

  std::mutex mutex_;
  std::unordered_map<void*, Owned<cl_mem>> buffers_;
};

}  // namespace tenon::opencl
