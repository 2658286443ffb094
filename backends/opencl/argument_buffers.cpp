#include "argument_buffers.hpp"

#include <utility>

namespace tenon::opencl {
namespace {

/// More than the different launches of a language model's step.
constexpr std::size_t max_argument_buffers = 1024;

}  // namespace

Owned<cl_mem> ArgumentBuffers::get(std::span<const std::byte> arguments) {
  gpu::refuse_forked_child();
  std::string bytes(reinterpret_cast<const char*>(arguments.data()), arguments.size());
  const std::lock_guard guard(mutex_);
  auto found = buffers_.find(bytes);
  if (found == buffers_.end()) {
    // The driver keeps a buffer for the launches that are still queued.
    if (buffers_.size() == max_argument_buffers) buffers_.clear();
    Owned<cl_mem> buffer =
        TENON_CL_CREATE(clCreateBuffer, context_, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                        bytes.size(), bytes.data());
    found = buffers_.emplace(std::move(bytes), std::move(buffer)).first;
  }
  TENON_CL_CALL(clRetainMemObject, found->second.get());
  return Owned<cl_mem>(found->second.get());
}

}  // namespace tenon::opencl
