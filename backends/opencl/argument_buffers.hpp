// The constant buffers that hold kernels' argument structs.
#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "api.hpp"

namespace tenon::opencl {

/// A buffer is never written again, so a launch that repeats an earlier one's arguments costs no
/// allocation and no transfer. Thread-safe.
class ArgumentBuffers {
 public:
  explicit ArgumentBuffers(cl_context context) : context_(context) {}

  Owned<cl_mem> get(std::span<const std::byte> arguments);

 private:
  cl_context context_;
  std::mutex mutex_;
  std::unordered_map<std::string, Owned<cl_mem>> buffers_;
};

}  // namespace tenon::opencl
