#pragma once

#include <functional>

#include "gpu/compute/arguments.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::gpu {

/// What a backend's streams must be.
class Stream : public plugin::Stream {
 public:
  /// Gives `launch` the memory handle of a `BadIndex`, for the kernels that it queues. Once one
  /// has filled that in, the next wait for its work calls `throw_bad_index`.
  virtual void watch_indices(const std::function<void(void*)>& launch) = 0;
};

[[noreturn]] void throw_bad_index(const BadIndex& bad);

}  // namespace tenon::gpu
