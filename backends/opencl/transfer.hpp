// Queues a device's copies of plain bytes.
#pragma once

#include "gpu/transfer.hpp"
#include "stream.hpp"

namespace tenon::opencl {

/// It declines peer copies, because no two devices share a context.
class Transfer final : public gpu::Transfer {
 public:
  explicit Transfer(gpu::KernelCache& kernels) : gpu::Transfer(kernels) {}

 private:
  static Queue& queue_of(IStream* stream) { return *static_cast<Queue*>(stream); }
  static cl_mem buffer_of(void* memory) { return static_cast<cl_mem>(memory); }

  void do_upload(const ByteJob& job) override {
    TENON_CL_ENQUEUE(queue_of(job.stream), clEnqueueWriteBuffer, buffer_of(job.memory), CL_FALSE,
                     job.byte_offset, job.bytes, job.host);
  }

  void do_download(const ByteJob& job) override {
    TENON_CL_ENQUEUE(queue_of(job.stream), clEnqueueReadBuffer, buffer_of(job.memory), CL_FALSE,
                     job.byte_offset, job.bytes, job.host);
  }

  void copy_bytes(const gpu::ByteCopy& copy) override {
    TENON_CL_ENQUEUE(queue_of(copy.stream), clEnqueueCopyBuffer, buffer_of(copy.source),
                     buffer_of(copy.destination), copy.source_offset, copy.destination_offset,
                     copy.bytes);
  }
};

}  // namespace tenon::opencl
