// Temporary memory that would be too much for the stack of a user's thread.
#pragma once

#include <cstdint>

#include "platform/memory.hpp"
#include "platform/poison.hpp"
#include "simd/kernels.hpp"

namespace tenon::cpu {

/// Aligned to a cache line, and only for local variables: it is cut from the top of an arena that
/// the thread keeps, or comes from the heap if that is full.
class LocalBuffer {
 public:
  explicit LocalBuffer(std::int64_t bytes) {
    if (bytes != 0) allocate(bytes);
  }
  LocalBuffer(const LocalBuffer&) = delete;
  LocalBuffer& operator=(const LocalBuffer&) = delete;
  ~LocalBuffer() {
    if (top_ != nullptr) {
      platform::poison(data_, *top_ - data_);
      *top_ = data_;
    } else if (data_ != nullptr) {
      platform::free_aligned(data_);
    }
  }

  Byte* data() const { return data_; }

 private:
  void allocate(std::int64_t bytes);

  Byte* data_ = nullptr;
  Byte** top_ = nullptr;  // The arena's, or null if the memory is from the heap.
};

}  // namespace tenon::cpu
