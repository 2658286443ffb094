// The least that a backend can be, and the least forgiving: its handles are not addresses, it only
// uploads and downloads, and it does nothing until it is synchronised. It has two devices.
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "tenon/plugin/sdk.hpp"

namespace {

using namespace tenon;

constexpr std::uint64_t largest_allocation = std::uint64_t{4} << 30;
constexpr unsigned char fresh_byte = 0xCD;

MemoryTraits opaque_traits(std::int32_t index) {
  MemoryTraits traits;
  traits.backend = "opaque";
  traits.device_index = index;
  return traits;
}

DeviceProperties opaque_properties() {
  DeviceProperties properties;
  properties.description = "a test device with opaque memory";
  return properties;
}

class OpaqueDevice final : public plugin::Device, plugin::MemoryResource, plugin::TransferOps {
 public:
  explicit OpaqueDevice(std::int32_t index)
      : Device(opaque_properties()), MemoryResource(opaque_traits(index)) {}

  IMemoryResource* memory() noexcept override { return this; }
  ITransferOps* transfer() noexcept override { return this; }

 private:
  using Block = std::shared_ptr<std::vector<unsigned char>>;

  struct Transfer {
    Block keeps_alive;
    void* to;
    const void* from;
    std::uint64_t bytes;
  };

  Allocation do_allocate(const AllocationRequest& request) override {
    if (request.bytes > largest_allocation) throw OutOfMemory("a block holds at most 4 GiB");
    const std::lock_guard guard(mutex_);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a serial number, which crashes if it is followed.
    void* const handle = reinterpret_cast<void*>(++allocations_);
    blocks_[handle] = std::make_shared<Block::element_type>(request.bytes, fresh_byte);
    return {handle};
  }

  void deallocate(void* handle, std::uint64_t /*bytes*/, IWorkQueue* /*queue*/) noexcept override {
    const std::lock_guard guard(mutex_);
    blocks_.erase(handle);
  }

  void do_upload(const ByteJob& job) override {
    const std::lock_guard guard(mutex_);
    const Block& block = block_of(job);
    queue_.push_back({block, block->data() + job.byte_offset, job.host, job.bytes});
  }

  void do_download(const ByteJob& job) override {
    const std::lock_guard guard(mutex_);
    const Block& block = block_of(job);
    queue_.push_back({block, job.host, block->data() + job.byte_offset, job.bytes});
  }

  void do_synchronize() override {
    const std::lock_guard guard(mutex_);
    for (const Transfer& next : queue_) std::memcpy(next.to, next.from, next.bytes);
    queue_.clear();
  }

  const Block& block_of(const ByteJob& job) const {
    const auto found = blocks_.find(job.memory);
    if (found == blocks_.end()) throw std::invalid_argument("the handle names no live block");
    const std::uint64_t size = found->second->size();
    if (job.bytes == 0 || job.byte_offset > size || job.bytes > size - job.byte_offset) {
      throw std::invalid_argument("the bytes are not within the block");
    }
    return found->second;
  }

  std::mutex mutex_;
  std::uintptr_t allocations_ = 0;
  std::map<void*, Block> blocks_;
  std::vector<Transfer> queue_;
};

class OpaqueBackend final : public plugin::Backend {
 public:
  using Backend::Backend;

 private:
  std::int32_t do_count_devices() override { return 2; }
  IDevice* do_open_device(std::int32_t index) override { return new OpaqueDevice(index); }
};

}  // namespace

TENON_PLUGIN("opaque", OpaqueBackend)
