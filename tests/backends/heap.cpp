#include "backends/heap.hpp"

#include <functional>
#include <stdexcept>

#include "tenon/plugin/errors.hpp"

namespace tenon::test {
namespace {

constexpr std::uint64_t largest_block = std::uint64_t{4} << 30;
constexpr unsigned char fresh_byte = 0xCD;

}  // namespace

unsigned char* Block::at(std::int64_t offset, std::uint64_t count) {
  if (offset < 0 || offset > std::ssize(bytes) || count == 0 || count > bytes.size() - offset) {
    throw std::invalid_argument("the bytes are not within the block");
  }
  return bytes.data() + offset;
}

void* Heap::allocate(std::uint64_t bytes, int device) {
  if (bytes > largest_block) throw OutOfMemory("a block holds at most 4 GiB");
  const auto block = std::make_shared<Block>();
  block->bytes.assign(bytes, fresh_byte);
  block->device = device;
  const std::lock_guard guard(mutex_);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed.
  void* const serial = reinterpret_cast<void*>(++serial_);
  void* const handle = device == Block::pinned ? block->bytes.data() : serial;
  blocks_[handle] = block;
  return handle;
}

bool Heap::free(void* handle, std::uint64_t bytes) {
  const std::lock_guard guard(mutex_);
  const auto entry = blocks_.extract(handle);
  if (entry) entry.mapped()->is_freed = true;
  return entry && entry.mapped()->bytes.size() == bytes;
}

BlockPtr Heap::find(void* handle, int device) {
  const std::lock_guard guard(mutex_);
  const auto found = blocks_.find(handle);
  if (found == blocks_.end()) throw std::invalid_argument("the handle names no live block");
  if (found->second->device != device && found->second->device != Block::pinned) {
    throw std::invalid_argument("the block is another device's");
  }
  return found->second;
}

BlockPtr Heap::pinned_block_around(const void* address) {
  const std::lock_guard guard(mutex_);
  const auto next = blocks_.upper_bound(address);
  if (next == blocks_.begin()) return nullptr;
  const BlockPtr& block = std::prev(next)->second;
  const void* const end = block->bytes.data() + block->bytes.size();
  return block->device == Block::pinned && std::less<>()(address, end) ? block : nullptr;
}

std::uint64_t Heap::live_bytes(int device) {
  const std::lock_guard guard(mutex_);
  std::uint64_t bytes = 0;
  for (const auto& [handle, block] : blocks_) {
    if (block->device == device) bytes += block->bytes.size();
  }
  return bytes;
}

}  // namespace tenon::test
