#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "memory/block_pools.hpp"
#include "platform/poison.hpp"
#include "tenon/resources.hpp"

namespace tenon {
namespace {

using detail::Block;
using detail::SmallPool;
using detail::SpareBlocks;

constexpr std::uint64_t mebibyte = 1 << 20;
constexpr unsigned small_pool_count = 32;
constexpr std::uint64_t max_small_pool_bytes = 2 * mebibyte;

/// From 0, in the order in which threads first allocate. The first few have spare blocks.
std::uint64_t number_of_this_thread() noexcept {
  static std::atomic<std::uint64_t> threads{0};
  static thread_local std::uint64_t number = 0;
  if (number == 0) number = ++threads;
  return number - 1;
}

}  // namespace

struct CachingResource::Pools {
  IMemoryResource* upstream = nullptr;
  MemoryTraits traits;
  std::atomic<std::uint64_t> small_capacity{0};  ///< Of each.
  std::atomic<std::uint64_t> shared_capacity{0};
  std::array<SmallPool, small_pool_count> small;
  std::array<SpareBlocks, small_pool_count> spare;
  detail::SharedPool shared;

  std::atomic<bool> follows_use{false};
  std::atomic<std::uint64_t> reserved_bytes{0};
  /// With the counts of `small` and `spare`, all that is live.
  std::atomic<std::uint64_t> other_live_bytes{0};
  std::atomic<std::uint64_t> peak_bytes{0};

  bool is_host_memory() const noexcept { return traits.kind == MemoryKind::host; }

  /// A block of the thread's own pool, which then counts `used` as live, or a null one.
  Block take_small(std::uint64_t bytes, std::uint64_t used, const IWorkQueue* queue) noexcept {
    if (bytes > SmallPool::largest_block) return {};
    const std::uint64_t thread = number_of_this_thread();
    if (void* const handle = thread < spare.size() ? spare[thread].take(bytes, used) : nullptr) {
      return {handle, bytes};
    }
    return small[thread % small.size()].take(bytes, used, queue);
  }

  /// Counts `used` as live, whether or not there is a block.
  [[gnu::noinline]] Block take_shared(std::uint64_t bytes, std::uint64_t used,
                                      const IWorkQueue* queue) noexcept {
    other_live_bytes += used;
    Block block = shared.take(bytes, queue);
    if (block.handle != nullptr || !follows_use) return block;

    const std::uint64_t excess = excess_with(bytes);
    if (excess == 0) return {};
    // Without this, a loop over a few large sizes would evict each block just before its next use.
    if (bytes > SmallPool::largest_block) block = shared.lend(bytes, 2 * used, queue);
    if (block.handle == nullptr) shrink_shared(shared.bytes() - std::min(excess, shared.bytes()));
    return block;
  }

  /// By how much reserving `bytes` more would pass twice the peak, plus what the small pools may
  /// hold.
  std::uint64_t excess_with(std::uint64_t bytes) noexcept {
    std::uint64_t live = other_live_bytes;
    for (const SmallPool& pool : small) live += pool.live_bytes.get();
    for (const SpareBlocks& blocks : spare) live += blocks.live_bytes.get();
    const std::uint64_t reserved = reserved_bytes + bytes;
    // Other threads may have changed the counts while they were read.
    const std::uint64_t peak = std::max<std::uint64_t>(peak_bytes, live <= reserved ? live : 0);
    peak_bytes = peak;
    return reserved - std::min(reserved, 2 * peak + small_pool_count * max_small_pool_bytes);
  }

  /// A block that was lent is larger than `used` implies. This ends the loan.
  std::uint64_t size_of_returned(void* handle, std::uint64_t used) noexcept {
    const std::uint64_t size = block_bytes(used);
    return size > SmallPool::largest_block ? shared.end_loan(handle, size) : size;
  }

  void put(const Block& block, std::uint64_t used) noexcept {
    std::uint64_t capacity = small_capacity.load(std::memory_order_relaxed);
    const std::uint64_t thread = number_of_this_thread();
    if (capacity >= 2 * SpareBlocks::capacity) {
      if (thread < spare.size() && spare[thread].put(block, used)) return;
      capacity -= SpareBlocks::capacity;
    }
    if (block.bytes > std::min(SmallPool::largest_block, capacity))
      return put_shared(block, used, nullptr);
    SmallPool& pool = small[thread % small.size()];
    if (!pool.put(block, used, capacity)) put_shared(block, used, &pool);
  }

  /// Emptying a `full` pool makes room for the sizes now in use, and lets threads that only
  /// allocate have the rest.
  [[gnu::noinline]] void put_shared(Block block, std::uint64_t used, SmallPool* full) noexcept {
    if (full != nullptr) full->drain([&](Block spilled) { share(spilled); });
    other_live_bytes -= used;
    share(block);
  }

  void share(Block block) noexcept try {
    if (block.bytes > shared_capacity) return static_cast<void>(release(block));
    shared.put(block);
    shrink_shared(shared_capacity);
  } catch (const std::bad_alloc&) {
    release(block);
  }

  void shrink_shared(std::uint64_t capacity) noexcept {
    for (Block block; (block = shared.evict(capacity)).handle != nullptr && release(block);) {
    }
  }

  /// False if its stream is being captured, and so cannot be waited for. The block is then kept.
  bool release(Block block) noexcept try {
    if (block.queue != nullptr && !block.is_idle() && !upstream->traits()->stream_ordered) {
      block.queue->wait_for(block.position);
      if (!block.is_idle()) return shared.put(block), false;
    }
    if (is_host_memory()) platform::unpoison(block.handle, block.bytes);
    upstream->deallocate(block.handle, block.bytes, block.is_idle() ? nullptr : block.queue);
    reserved_bytes -= block.bytes;
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
};

CachingResource::CachingResource(ResourcePtr upstream, std::uint64_t capacity_bytes,
                                 CachingOptions options)
    : ResourceAdaptor(std::move(upstream)), pools_(std::make_unique<Pools>()) {
  pools_->upstream = this->upstream().get();
  pools_->traits = *ResourceAdaptor::traits();
  pools_->traits.stream_ordered = true;
  set_capacity(capacity_bytes);
  pools_->follows_use = options.follows_use;
}

CachingResource::~CachingResource() { release_cached(); }

const MemoryTraits* CachingResource::traits() const noexcept { return &pools_->traits; }

std::uint64_t CachingResource::block_bytes(std::uint64_t bytes) noexcept {
  if (bytes <= 512) return (bytes + 63) / 64 * 64;     // Whole cache lines.
  const int log2_of_steps = bytes > mebibyte ? 3 : 2;  // For each doubling.
  const std::uint64_t step = std::min(std::bit_floor(bytes) >> log2_of_steps, 2 * mebibyte);
  return std::max(bytes, (bytes + step - 1) & ~(step - 1));
}

std::uint64_t CachingResource::cached_bytes() const noexcept {
  std::uint64_t bytes = pools_->shared.bytes();
  for (SmallPool& pool : pools_->small) bytes += pool.bytes();
  for (const SpareBlocks& blocks : pools_->spare) bytes += blocks.bytes();
  return bytes;
}

void CachingResource::release_cached() noexcept {
  const auto release = [&](Block block) { pools_->release(block); };
  for (SmallPool& pool : pools_->small) pool.drain(release);
  for (SpareBlocks& blocks : pools_->spare) blocks.drain(release);
  pools_->shrink_shared(0);
  pools_->peak_bytes = 0;
}

void CachingResource::set_capacity(std::uint64_t bytes) noexcept {
  const std::uint64_t small = std::min(bytes / 8 / small_pool_count, max_small_pool_bytes);
  pools_->follows_use = false;
  pools_->small_capacity = small;
  pools_->shared_capacity = bytes - small * small_pool_count;
  release_cached();
}

Status CachingResource::allocate(const AllocationRequest* request, Allocation* result,
                                 Message* message) noexcept {
  const std::uint64_t bytes = block_bytes(request->bytes);
  Block block = pools_->take_small(bytes, request->bytes, request->queue);
  if (block.handle == nullptr) block = pools_->take_shared(bytes, request->bytes, request->queue);
  const std::uint64_t zeroed_from = pools_->traits.zeroed_from_bytes;
  if (request->prefer_zeroed && block.handle != nullptr && zeroed_from != 0 &&
      bytes >= zeroed_from) {
    // Fresh pages are cheaper than clearing. Giving up the old block keeps the cache from growing.
    pools_->shared.end_loan(block.handle, bytes);
    pools_->release(std::exchange(block, {}));
  }
  *result = {block.handle, false, block.handle != nullptr && block.is_idle()};
  if (block.handle == nullptr) {
    AllocationRequest rounded = *request;
    rounded.bytes = bytes;
    if (!upstream()->traits()->stream_ordered) rounded.queue = nullptr;
    Status status = upstream()->allocate(&rounded, result, message);
    if (status == Status::out_of_memory) {
      release_cached();
      status = upstream()->allocate(&rounded, result, message);
    }
    if (status != Status::ok) {
      pools_->other_live_bytes -= request->bytes;
      pools_->peak_bytes = 0;
      return status;
    }
    pools_->reserved_bytes += bytes;
    result->idle |= rounded.queue == nullptr;
  }
  if (pools_->is_host_memory()) {
    platform::poison(result->handle, bytes);
    platform::unpoison(result->handle, request->bytes);
  }
  return Status::ok;
}

[[gnu::noinline]] void CachingResource::discard(void* handle, std::uint64_t bytes) noexcept {
  pools_->other_live_bytes -= bytes;
  pools_->release({handle, pools_->size_of_returned(handle, bytes)});
}

void CachingResource::deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept {
  const std::uint64_t size = pools_->size_of_returned(handle, bytes);
  if (pools_->is_host_memory()) platform::poison(handle, size);
  pools_->put({handle, size, queue, queue != nullptr ? queue->position() : 0}, bytes);
}

}  // namespace tenon
