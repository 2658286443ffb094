#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "gpu/arguments.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::gpu {

/// What a backend's streams must be.
class Stream : public plugin::Stream {
 public:
  /// Gives `launch` the memory handle of a `BadIndex`, for the kernels that it queues. Once one
  /// has filled that in, the next wait for its work calls `throw_bad_index`.
  virtual void check_indices(const std::function<void(void*)>& launch) = 0;

  /// Whether it keeps its work for an `IRecording`, and so for many runs.
  virtual bool is_recording() const { return false; }

  /// The core has no scratch memory for a stream that is being captured into a graph, so this
  /// supplies it. Work that is queued while the result is held may use it. Null outside a capture.
  virtual std::shared_ptr<void> allocate_for_graph(std::uint64_t /*bytes*/) { return nullptr; }
};

[[noreturn]] void throw_bad_index(const BadIndex& bad);

}  // namespace tenon::gpu
