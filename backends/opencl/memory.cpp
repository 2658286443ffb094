#include "memory.hpp"

#include <algorithm>
#include <string>

namespace tenon::opencl {
namespace {

MemoryTraits device_traits(const Hardware& hardware) {
  MemoryTraits traits;
  traits.backend = "opencl";
  traits.device_index = hardware.index;
  traits.alignment = hardware.info<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
  if (const auto line = hardware.info<cl_uint>(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE); line != 0) {
    traits.cache_line = line;
  }
  traits.simd_bytes = 16;
  traits.bandwidth = hardware.shares_host_memory ? BandwidthClass::medium : BandwidthClass::high;
  traits.latency = hardware.kind == DeviceKind::cpu ? LatencyClass::low : LatencyClass::high;
  traits.atomics = true;  // Those of 32 bits are part of OpenCL 1.2.
  return traits;
}

MemoryTraits pinned_traits(const Hardware& hardware) {
  MemoryTraits traits = device_traits(hardware);
  traits.kind = MemoryKind::pinned;
  traits.alignment = std::min(traits.alignment, 64U);
  traits.bandwidth = hardware.shares_host_memory ? BandwidthClass::medium : BandwidthClass::low;
  traits.host_accessible = true;
  traits.device_accessible = false;  // A kernel may not use a buffer while it is mapped.
  traits.atomics = false;
  traits.concurrent_access = true;
  return traits;
}

/// Drivers differ in which of these they report when memory runs out.
void check_allocation(cl_int code, const char* operation) try {
  check(code, operation);
} catch (const std::runtime_error& error) {
  if (code == CL_OUT_OF_RESOURCES || code == CL_MAP_FAILURE) throw OutOfMemory(error.what());
  throw;
}

}  // namespace

BufferResource::BufferResource(const Hardware& hardware, const MemoryTraits& traits)
    : MemoryResource(traits),
      context_(hardware.context.get()),
      max_buffer_bytes_(hardware.info<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      queue_(TENON_CL_CREATE(clCreateCommandQueue, context_, hardware.id, 0)) {}

Owned<cl_mem> BufferResource::create_buffer(cl_mem_flags flags, std::uint64_t bytes) const {
  gpu::refuse_forked_child();
  if (bytes > max_buffer_bytes_) {
    throw OutOfMemory("its largest buffer has " + std::to_string(max_buffer_bytes_ >> 20) +
                      " MiB (CL_DEVICE_MAX_MEM_ALLOC_SIZE)");
  }
  cl_int code = CL_SUCCESS;
  Owned<cl_mem> buffer(clCreateBuffer(context_, CL_MEM_READ_WRITE | flags, bytes, nullptr, &code));
  check_allocation(code, "clCreateBuffer");
  return buffer;
}

// On the processor, host memory is the device's, and asking for it allocates at once. PoCL aborts
// where a later allocation fails.
DeviceMemory::DeviceMemory(const Hardware& hardware)
    : BufferResource(hardware, device_traits(hardware)),
      flags_(hardware.kind == DeviceKind::cpu ? CL_MEM_ALLOC_HOST_PTR : 0),
      capacity_(hardware.info<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE)) {}

Owned<cl_mem> DeviceMemory::create_resident_buffer(std::uint64_t bytes) const {
  Owned<cl_mem> buffer = create_buffer(flags_, bytes);
  cl_mem handle = buffer.get();
  cl_event event = nullptr;
  const char* const operation = "clEnqueueMigrateMemObjects";
  check_allocation(
      clEnqueueMigrateMemObjects(queue(), 1, &handle, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0,
                                 nullptr, &event),
      operation);
  const Owned<cl_event> migration(event);
  if (clWaitForEvents(1, &event) != CL_SUCCESS) {
    check_allocation(
        TENON_CL_QUERY(cl_int, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS),
        operation);
  }
  return buffer;
}

Allocation DeviceMemory::do_allocate(const AllocationRequest& request) {
  Owned<cl_mem> buffer = create_resident_buffer(request.bytes);
  // Some drivers go on granting buffers, and evict others to make room.
  if ((used_ += request.bytes) > capacity_) {
    used_ -= request.bytes;
    throw OutOfMemory("it has " + std::to_string(capacity_ >> 20) +
                      " MiB in all (CL_DEVICE_GLOBAL_MEM_SIZE)");
  }
  return {buffer.release()};
}

void DeviceMemory::deallocate(void* handle, std::uint64_t bytes, IWorkQueue* /*queue*/) noexcept {
  Release()(static_cast<cl_mem>(handle));
  used_ -= bytes;
}

PinnedMemory::PinnedMemory(const Hardware& hardware)
    : BufferResource(hardware, pinned_traits(hardware)) {}

Allocation PinnedMemory::do_allocate(const AllocationRequest& request) {
  Owned<cl_mem> buffer = create_buffer(CL_MEM_ALLOC_HOST_PTR, request.bytes);
  cl_int code = CL_SUCCESS;
  void* const address =
      clEnqueueMapBuffer(queue(), buffer.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                         request.bytes, 0, nullptr, nullptr, &code);
  check_allocation(code, "clEnqueueMapBuffer");
  const std::lock_guard guard(mutex_);
  buffers_.emplace(address, std::move(buffer));
  return {address};
}

void PinnedMemory::deallocate(void* handle, std::uint64_t /*bytes*/,
                              IWorkQueue* /*queue*/) noexcept {
  if (gpu::is_forked_child()) return;
  std::unique_lock guard(mutex_);
  const auto entry = buffers_.extract(handle);
  guard.unlock();
  clEnqueueUnmapMemObject(queue(), entry.mapped().get(), handle, 0, nullptr, nullptr);
  clFinish(queue());  // So that the memory is free for the next allocation.
}

}  // namespace tenon::opencl
