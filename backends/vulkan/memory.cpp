#include "memory.hpp"

#include <algorithm>
#include <bit>
#include <string>

namespace tenon::vulkan {
namespace {

/// No device asks more of a uniform block's offset.
constexpr std::uint64_t range_alignment = 256;

/// Arguments may be in a window of only 256 MiB on the card.
constexpr std::uint64_t block_bytes(Purpose purpose) {
  return (purpose == Purpose::arguments ? 4 : 64) << 20;
}

std::uint64_t aligned(std::uint64_t bytes) {
  return (bytes + range_alignment - 1) / range_alignment * range_alignment;
}

MemoryTraits traits_for(const Hardware& hardware, Purpose purpose) {
  MemoryTraits traits;
  traits.backend = "vulkan";
  traits.device_index = hardware.index;
  traits.alignment = range_alignment;
  traits.simd_bytes = gpu::access_bytes;
  traits.bandwidth = hardware.is_discrete() ? BandwidthClass::high : BandwidthClass::medium;
  traits.latency = hardware.kind == DeviceKind::cpu ? LatencyClass::low : LatencyClass::high;
  traits.handles_are_addresses = true;
  traits.atomics = purpose != Purpose::pinned;
  if (purpose == Purpose::pinned) {
    traits.kind = MemoryKind::pinned;
    if (hardware.is_discrete()) traits.bandwidth = BandwidthClass::low;
    traits.host_accessible = true;
    traits.device_accessible = false;  // Kernels would need another address.
    traits.cache_coherent = true;
    traits.concurrent_access = true;
  }
  return traits;
}

}  // namespace

Memory::Memory(const Hardware& hardware, Purpose purpose)
    : MemoryResource(traits_for(hardware, purpose)), hardware_(hardware), purpose_(purpose) {}

std::uint64_t Memory::start_of(const Block& block) const {
  return purpose_ == Purpose::pinned ? std::bit_cast<std::uint64_t>(block.host) : block.address;
}

// The range is in use.
Memory::Ranges::iterator Memory::add_range(std::uint64_t start, std::uint64_t bytes,
                                           std::shared_ptr<const Block> block) {
  FreeRanges::node_type entry = free_.extract(free_.emplace(0, 0).first);
  return ranges_.emplace(start, Range{std::move(block), bytes, std::move(entry)}).first;
}

Memory::Ranges::iterator Memory::add_block(std::uint64_t bytes) {
  auto block = std::make_shared<const Block>(hardware_, purpose_, bytes + range_alignment);
  // Offsets of uniform blocks are aligned within their buffer, wherever that starts.
  const std::uint64_t start = start_of(*block);
  return add_range(purpose_ == Purpose::arguments ? start : aligned(start), bytes,
                   std::move(block));
}

void Memory::set_free(Ranges::iterator range) noexcept {
  range->second.entry.value() = {range->second.bytes, range->first};
  free_.insert(std::exchange(range->second.entry, {}));
}

Allocation Memory::do_allocate(const AllocationRequest& request) {
  gpu::refuse_forked_child();
  if (request.bytes > hardware_.max_allocation_bytes - 2 * range_alignment) {
    throw OutOfMemory("its largest allocation has " +
                      std::to_string(hardware_.max_allocation_bytes >> 20) +
                      " MiB (maxMemoryAllocationSize)");
  }
  const std::uint64_t bytes = aligned(request.bytes);
  const std::lock_guard guard(mutex_);
  const auto best = free_.lower_bound({bytes, 0});
  Ranges::iterator range;
  if (best != free_.end()) {
    range = ranges_.find(best->second);
    range->second.entry = free_.extract(best);
  } else if (bytes > block_bytes(purpose_) / 4) {
    range = add_block(bytes);
  } else {
    try {
      range = add_block(block_bytes(purpose_));
    } catch (const OutOfMemory&) {
      range = add_block(bytes);
    }
  }
  if (auto& [start, taken] = *range; taken.bytes > bytes) try {
      set_free(add_range(start + bytes, taken.bytes - bytes, taken.block));
      taken.bytes = bytes;
    } catch (const std::bad_alloc&) {
      set_free(range);
      throw;
    }
  return {std::bit_cast<void*>(range->first)};
}

void Memory::deallocate(void* handle, std::uint64_t /*bytes*/, IWorkQueue* /*queue*/) noexcept {
  if (gpu::is_forked_child()) return;
  const std::lock_guard guard(mutex_);
  auto range = ranges_.find(reinterpret_cast<std::uintptr_t>(handle));
  const auto take_if_free = [&](Ranges::iterator other) {
    Range& neighbour = other->second;
    if (neighbour.block != range->second.block || !neighbour.entry.empty()) return false;
    neighbour.entry = free_.extract({neighbour.bytes, other->first});
    return true;
  };
  const auto absorb_next = [&] {
    range->second.bytes += std::next(range)->second.bytes;
    ranges_.erase(std::next(range));
  };
  if (std::next(range) != ranges_.end() && take_if_free(std::next(range))) absorb_next();
  if (range != ranges_.begin() && take_if_free(std::prev(range))) {
    --range;
    absorb_next();
  }
  if (range->second.block.use_count() > 1) return set_free(range);
  ranges_.erase(range);
}

std::shared_ptr<void> Memory::allocate_shared(std::uint64_t bytes) {
  return {do_allocate({.bytes = bytes}).handle,
          [this, bytes](void* handle) { deallocate(handle, bytes, nullptr); }};
}

std::optional<Location> Memory::find(const void* handle, std::uint64_t offset,
                                     std::uint64_t bytes) const {
  if (gpu::is_forked_child()) return std::nullopt;
  const std::uint64_t first = reinterpret_cast<std::uintptr_t>(handle) + offset;
  const std::lock_guard guard(mutex_);
  const auto after = ranges_.upper_bound(first);
  if (after == ranges_.begin()) return std::nullopt;
  const auto& [start, range] = *std::prev(after);
  if (range.entry.empty() || first + bytes > start + range.bytes) return std::nullopt;
  return Location{range.block.get(), first - start_of(*range.block)};
}

Location Memory::at(const void* handle, std::uint64_t offset, std::uint64_t bytes) const {
  gpu::refuse_forked_child();
  if (const std::optional<Location> found = find(handle, offset, bytes)) return *found;
  throw std::invalid_argument(
      "the memory was not allocated by this device; copy your own VkBuffer with IVulkan::enqueue");
}

}  // namespace tenon::vulkan
