// Where the cache keeps its free blocks. The lists lie outside the blocks, which may be opaque.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "support/leaf_lock.hpp"
#include "tenon/plugin/memory.hpp"

namespace tenon::detail {

struct Block {
  void* handle = nullptr;
  std::uint64_t bytes = 0;
  IWorkQueue* queue = nullptr;  ///< Its work up to `position` may still use the block.
  std::uint64_t position = 0;

  bool is_idle() const noexcept { return queue == nullptr || queue->has_passed(position); }
  bool is_usable_on(const IWorkQueue* next) const noexcept { return queue == next || is_idle(); }
};

/// How many blocks of the right size are asked before a pool gives up.
inline constexpr int max_tries = 8;

/// What a pool has handed out less what it has taken back, modulo 2^64. It has one writer at a
/// time, which spares small allocations a shared counter.
class LiveBytes {
 public:
  std::uint64_t get() const noexcept { return count_.load(std::memory_order_relaxed); }
  void add(std::uint64_t change) noexcept {
    count_.store(get() + change, std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint64_t> count_{0};
};

/// Sizes are 4, 5, 6 or 7 times a power of two, from 64 bytes up.
constexpr std::size_t size_class_of(std::uint64_t bytes) {
  const int shift = std::countl_zero(std::uint64_t{4}) - std::countl_zero(bytes);
  return 4 * (shift - 4) + (bytes >> shift) - 4;
}
constexpr std::uint64_t bytes_of_class(std::size_t size_class) {
  return std::uint64_t{4 + size_class % 4} << (size_class / 4 + 4);
}

/// One idle block of each of the smallest sizes. Only one thread puts and takes them, so putting
/// needs no atomic exchange, which costs a sixth of an allocation. Any thread may drain them.
class alignas(64) SpareBlocks {
 public:
  static constexpr std::uint64_t largest_block = 8 << 10;
  static constexpr std::uint64_t capacity = 8 * largest_block;  ///< Over the sum of all sizes.

  /// Null if there is none. `used` of its bytes become live.
  void* take(std::uint64_t bytes, std::uint64_t used) noexcept {
    if (bytes > largest_block) return nullptr;
    std::atomic<void*>& slot = slots_[size_class_of(bytes)];
    if (slot.load(std::memory_order_relaxed) == nullptr) return nullptr;
    void* const handle = slot.exchange(nullptr, std::memory_order_acquire);
    if (handle != nullptr) live_bytes.add(used);
    return handle;
  }

  /// False if it has no place for the block. `used` of its bytes were live.
  bool put(const Block& block, std::uint64_t used) noexcept {
    if (block.bytes > largest_block || block.queue != nullptr) return false;
    std::atomic<void*>& slot = slots_[size_class_of(block.bytes)];
    if (slot.load(std::memory_order_relaxed) != nullptr) return false;
    slot.store(block.handle, std::memory_order_release);
    live_bytes.add(-used);
    return true;
  }

  void drain(auto receive) noexcept {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if (slots_[i] == nullptr) continue;
      if (void* const handle = slots_[i].exchange(nullptr))
        receive(Block{handle, bytes_of_class(i)});
    }
  }

  std::uint64_t bytes() const noexcept {
    std::uint64_t total = 0;
    for (std::size_t i = 0; i < slots_.size(); ++i)
      total += slots_[i] != nullptr ? bytes_of_class(i) : 0;
    return total;
  }

  LiveBytes live_bytes;

 private:
  std::array<std::atomic<void*>, size_class_of(largest_block) + 1> slots_{};
};

/// A few threads' small blocks, in one list for each size.
class alignas(64) SmallPool {
 public:
  static constexpr std::uint64_t largest_block = 256 << 10;

  /// A null block if there is none. `used` of its bytes become live.
  Block take(std::uint64_t bytes, std::uint64_t used, const IWorkQueue* queue) noexcept {
    const std::lock_guard guard(lock_);
    std::vector<Block>& list = lists_[size_class_of(bytes)];
    if (list.empty() || (list.back().queue != queue && !move_usable_to_end(list, queue))) return {};
    const Block block = list.back();
    list.pop_back();
    bytes_ -= bytes;
    live_bytes.add(used);
    return block;
  }

  /// False if it would then hold more than `capacity`, or its list cannot grow. `used` of its
  /// bytes were live.
  bool put(const Block& block, std::uint64_t used, std::uint64_t capacity) noexcept try {
    const std::lock_guard guard(lock_);
    if (bytes_ + block.bytes > capacity) return false;
    lists_[size_class_of(block.bytes)].push_back(block);
    bytes_ += block.bytes;
    live_bytes.add(-used);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

  /// Empties the pool into `receive`, which is called with no lock held.
  template <class Receive>
  void drain(Receive receive) noexcept {
    Lists taken;
    {
      const std::lock_guard guard(lock_);
      taken.swap(lists_);
      bytes_ = 0;
    }
    for (const std::vector<Block>& list : taken) {
      for (const Block& block : list) receive(block);
    }
  }

  std::uint64_t bytes() noexcept {
    const std::lock_guard guard(lock_);
    return bytes_;
  }

  LiveBytes live_bytes;

 private:
  [[gnu::noinline]] static bool move_usable_to_end(std::vector<Block>& list,
                                                   const IWorkQueue* queue) noexcept {
    const auto end = list.rbegin() + std::min<std::ptrdiff_t>(std::ssize(list), max_tries);
    const auto found = std::find_if(list.rbegin(), end,
                                    [&](const Block& block) { return block.is_usable_on(queue); });
    if (found != end) std::swap(*found, list.back());
    return found != end;
  }

  using Lists = std::array<std::vector<Block>, size_class_of(largest_block) + 1>;

  LeafLock lock_;
  std::uint64_t bytes_ = 0;
  Lists lists_;
};

/// Blocks of any size, for all threads.
class SharedPool {
 public:
  /// The most recently freed one, which is the likeliest to be in the processor's cache.
  Block take(std::uint64_t bytes, const IWorkQueue* queue) noexcept {
    const std::lock_guard guard(lock_);
    auto entry = by_size_.upper_bound({bytes, clock_});
    for (int tries = 0; tries < max_tries && entry != by_size_.begin(); ++tries) {
      if ((--entry)->second.bytes != bytes) break;
      if (entry->second.is_usable_on(queue)) return remove(entry);
    }
    return {};
  }

  /// The smallest one of `bytes` to `max_bytes`. It must come back through `end_loan`.
  Block lend(std::uint64_t bytes, std::uint64_t max_bytes, const IWorkQueue* queue) noexcept {
    const std::lock_guard guard(lock_);
    auto entry = by_size_.lower_bound({bytes, 0});
    for (int tries = 0; tries < max_tries && entry != by_size_.end(); ++tries, ++entry) {
      if (entry->second.bytes > max_bytes) break;
      if (!entry->second.is_usable_on(queue)) continue;
      const Block block = entry->second;
      by_age_.erase(entry->first.second);
      auto node = by_size_.extract(entry);  // Moving the node cannot fail.
      node.key() = {reinterpret_cast<std::uintptr_t>(block.handle), 0};
      loans_.insert(std::move(node));
      bytes_ -= block.bytes;
      return block;
    }
    return {};
  }

  /// The true size of a block that was asked for as `bytes`.
  std::uint64_t end_loan(void* handle, std::uint64_t bytes) noexcept {
    const std::lock_guard guard(lock_);
    const auto node = loans_.extract({reinterpret_cast<std::uintptr_t>(handle), 0});
    return node ? node.mapped().bytes : bytes;
  }

  void put(Block block) {
    // Built before the lock is taken, so that a failure changes nothing.
    BySize size_entry{{{block.bytes, 0}, block}};
    ByAge age_entry{{0, block.bytes}};
    auto size_node = size_entry.extract(size_entry.begin());
    auto age_node = age_entry.extract(age_entry.begin());
    const std::lock_guard guard(lock_);
    size_node.key().second = age_node.key() = ++clock_;
    by_size_.insert(std::move(size_node));
    by_age_.insert(by_age_.end(), std::move(age_node));
    bytes_ += block.bytes;
  }

  /// The oldest block while the pool holds more than `capacity`, and else a null one.
  Block evict(std::uint64_t capacity) noexcept {
    const std::lock_guard guard(lock_);
    if (bytes_ <= capacity) return {};
    const auto [age, bytes] = *by_age_.begin();
    return remove(by_size_.find({bytes, age}));
  }

  std::uint64_t bytes() noexcept {
    const std::lock_guard guard(lock_);
    return bytes_;
  }

 private:
  using BySize = std::map<std::pair<std::uint64_t, std::uint64_t>, Block>;
  using ByAge = std::map<std::uint64_t, std::uint64_t>;

  Block remove(BySize::iterator entry) noexcept {
    const Block block = entry->second;
    by_age_.erase(entry->first.second);
    by_size_.erase(entry);
    bytes_ -= block.bytes;
    return block;
  }

  LeafLock lock_;
  std::uint64_t bytes_ = 0;
  std::uint64_t clock_ = 0;
  BySize by_size_;
  ByAge by_age_;
  BySize loans_;  ///< By handle.
};

}  // namespace tenon::detail
