// The memory of simulated devices.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace tenon::test {

/// Queued work shares ownership, so that a use after the release is noticed and harms nothing.
struct Block {
  static constexpr int pinned = -1;

  /// Throws unless the `count` bytes at `offset` lie within the block.
  unsigned char* at(std::int64_t offset, std::uint64_t count);

  std::vector<unsigned char> bytes;
  int device = pinned;
  std::atomic<bool> is_freed{false};
};

using BlockPtr = std::shared_ptr<Block>;

/// Thread-safe. A device's handles are serial numbers, which crash if they are followed; pinned
/// ones are addresses.
class Heap {
 public:
  /// The bytes are not zero.
  void* allocate(std::uint64_t bytes, int device);

  /// False unless `handle` is live and has that size.
  bool free(void* handle, std::uint64_t bytes);

  /// Throws unless `handle` is live, and `device` can reach it.
  BlockPtr find(void* handle, int device);

  /// Null for pageable memory.
  BlockPtr pinned_block_around(const void* address);

  std::uint64_t live_bytes(int device);

 private:
  std::mutex mutex_;
  std::uintptr_t serial_ = 0;
  std::map<const void*, BlockPtr> blocks_;
};

}  // namespace tenon::test
