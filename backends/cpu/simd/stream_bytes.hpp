// The ends of a run that is written with streaming stores.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "simd/kernels.hpp"

namespace tenon::cpu {

/// Writes part of a cache line without reading it. An ordinary store must, and holds up the
/// streaming stores behind it for about 50 ns. The thread must call `finish_streaming` later.
inline void stream_bytes(const Byte* in, Byte* out, std::int64_t bytes) {
#ifdef __x86_64__
  if (bytes >= 4) {
    for (std::int64_t next = 0; next < bytes; next += 4) {
      const std::int64_t at = std::min(next, bytes - 4);
      int word = 0;
      std::memcpy(&word, in + at, 4);
      asm volatile("movnti %1, %0" : "=m"(*reinterpret_cast<Byte(*)[4]>(out + at)) : "r"(word));
    }
    return;
  }
#endif
  std::memcpy(out, in, bytes);
}

}  // namespace tenon::cpu
