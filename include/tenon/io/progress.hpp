// Following a long load, save or conversion, and cancelling it.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>

#include "tenon/export.hpp"

namespace tenon {

/// Bytes of tensor data: as stored for a load, and as written for a save or a conversion.
struct Progress {
  std::uint64_t done_bytes = 0;
  std::uint64_t total_bytes = 0;
};

/// Returns whether to go on. It is called at the start, every few MiB, and at the end: one call at
/// a time, but from any of the cpu's threads. What it throws reaches the caller.
using ProgressCallback = std::function<bool(const Progress&)>;

/// Thrown when a `ProgressCallback` returns false. No file has changed.
class TENON_SHARED_TYPE Cancelled : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tenon
