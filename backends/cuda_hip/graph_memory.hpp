// Scratch memory for work that a program captures into a graph.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

#include "cuda_hip/api.hpp"

namespace tenon::cuda_hip {

struct Capture {
  std::uint64_t id = 0;  ///< As `IStream::capture_id`.
  GraphHandle graph = nullptr;
};

/// One device's blocks. Each belongs to a graph until that and its launches are gone, and then
/// serves a later one: freeing it would wait for the whole GPU. Thread-safe.
class GraphMemory {
 public:
  /// With the context current. Once the result is dropped, later work that is captured from the
  /// same stream may get the same memory.
  std::shared_ptr<void> allocate(StreamHandle stream, const Capture& capture, std::uint64_t bytes);

 private:
  struct Block {
    Block(std::shared_ptr<void> address, std::uint64_t size)
        : memory(std::move(address)), bytes(size) {}

    std::shared_ptr<void> memory;  ///< Shared with the job that is using it.
    std::uint64_t bytes;
    StreamHandle stream = nullptr;
    std::atomic<std::uint64_t> capture_id{0};  ///< 0 while no graph has it.
  };

  std::mutex mutex_;
  std::list<Block> blocks_;
};

}  // namespace tenon::cuda_hip
