// Temporary memory that would be too much for the stack of a user's thread.
#pragma once

#include <cstdint>
#include <memory>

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
    if (top_ == nullptr) return;
    platform::poison(data_, *top_ - data_);
    *top_ = data_;
  }

  Byte* data() const { return data_; }

 private:
  void allocate(std::int64_t bytes);

  Byte* data_ = nullptr;
  Byte** top_ = nullptr;
  std::unique_ptr<Byte[]> heap_;
};

}  // namespace tenon::cpu
