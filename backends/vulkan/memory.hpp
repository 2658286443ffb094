// Memory of one purpose. A driver may allow only 4096 allocations, so small ones share blocks.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "block.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::vulkan {

/// A byte of a live allocation.
struct Location {
  const Block* block = nullptr;
  std::uint64_t offset = 0;

  std::byte* host() const { return block->host + offset; }
};

/// A handle is a host address for pinned memory, and otherwise a device address. Thread-safe.
class Memory final : public plugin::MemoryResource {
 public:
  Memory(const Hardware& hardware, Purpose purpose);

  void deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept override;

  /// For the backend's own use. Its last owner must wait for the work that uses it.
  std::shared_ptr<void> allocate_shared(std::uint64_t bytes);

  /// Nothing unless all the `bytes` at `offset` from `handle` are in one of its allocations.
  std::optional<Location> find(const void* handle, std::uint64_t offset = 0,
                               std::uint64_t bytes = 1) const;

  /// The same, but it throws `std::invalid_argument`.
  Location at(const void* handle, std::uint64_t offset = 0, std::uint64_t bytes = 1) const;

 private:
  /// Pairs of a size and a start.
  using FreeRanges = std::set<std::pair<std::uint64_t, std::uint64_t>>;

  struct Range {
    std::shared_ptr<const Block> block;
    std::uint64_t bytes;
    /// While it is in use, this holds its place in `free_`, so that freeing allocates nothing.
    FreeRanges::node_type entry{};
  };
  using Ranges = std::map<std::uint64_t, Range>;

  Allocation do_allocate(const AllocationRequest& request) override;
  std::uint64_t start_of(const Block& block) const;
  Ranges::iterator add_range(std::uint64_t start, std::uint64_t bytes,
                             std::shared_ptr<const Block> block);
  Ranges::iterator add_block(std::uint64_t bytes);
  void set_free(Ranges::iterator range) noexcept;

  const Hardware& hardware_;
  Purpose purpose_;
  mutable std::mutex mutex_;
  Ranges ranges_;  ///< By their starts. They cover every block.
  FreeRanges free_;
};

}  // namespace tenon::vulkan
