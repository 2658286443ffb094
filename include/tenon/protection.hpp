// For code that hands a tensor's memory to a library that ignores a read-only flag.
#pragma once

#include "tenon/tensor.hpp"

namespace tenon {

/// Whether the memory was wrapped from a pointer to const, as a mapped file's is. Writing to it may
/// end the process.
TENON_API bool is_write_protected(const Tensor& tensor);

}  // namespace tenon
