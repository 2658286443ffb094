#include "transfer.hpp"

#include <algorithm>
#include <cstdint>

namespace tenon::opencl {
namespace {

Queue& queue_of(IStream* stream) { return *static_cast<Queue*>(stream); }
cl_mem buffer_of(void* memory) { return static_cast<cl_mem>(memory); }

/// Drivers align their own buffers, but may use a program's memory (CL_MEM_USE_HOST_PTR) in place.
struct Alignment {
  explicit Alignment(const Elements& elements) {
    const auto address = reinterpret_cast<std::uintptr_t>(
        TENON_CL_QUERY(void*, clGetMemObjectInfo, buffer_of(elements.memory), CL_MEM_HOST_PTR));
    suits_elements = address % std::max(bits_of(elements.dtype) / 8, 1) == 0;
    suits_packets = address % 16 == 0;
  }

  bool suits_elements;
  bool suits_packets;
};

}  // namespace

Transfer::Transfer(const Hardware& hardware, IHost& host)
    : has_kernels_(can_run_kernels(hardware)),
      planner_(gpu::limits_from_environment(host)),
      kernels_(hardware, host) {}

void Transfer::do_upload(const ByteJob& job) {
  TENON_CL_ENQUEUE(queue_of(job.stream), clEnqueueWriteBuffer, buffer_of(job.memory), CL_FALSE,
                   job.byte_offset, job.bytes, job.host);
}

void Transfer::do_download(const ByteJob& job) {
  TENON_CL_ENQUEUE(queue_of(job.stream), clEnqueueReadBuffer, buffer_of(job.memory), CL_FALSE,
                   job.byte_offset, job.bytes, job.host);
}

bool Transfer::try_copy(const CopyJob& job) {
  cl_mem source = buffer_of(job.source.memory);
  cl_mem destination = buffer_of(job.destination.memory);
  Queue& queue = queue_of(job.stream);
  if (const std::optional<gpu::ByteCopy> copy = gpu::as_byte_copy(job)) {
    TENON_CL_ENQUEUE(queue, clEnqueueCopyBuffer, source, destination, copy->source_offset,
                     copy->destination_offset, copy->bytes);
    return true;
  }
  const Alignment from(job.source);
  const Alignment to(job.destination);
  if (!has_kernels_ || !from.suits_elements || !to.suits_elements) return false;
  for (const gpu::Launch& launch : planner_.plan(job, from.suits_packets && to.suits_packets)) {
    kernels_.launch(launch, {source, destination}, queue);
  }
  return true;
}

bool Transfer::try_fill(const FillJob& job) {
  const Alignment to(job.destination);
  if (!has_kernels_ || !to.suits_elements) return false;
  for (const gpu::Launch& launch : planner_.plan(job, to.suits_packets)) {
    kernels_.launch(launch, {buffer_of(job.destination.memory)}, queue_of(job.stream));
  }
  return true;
}

}  // namespace tenon::opencl
