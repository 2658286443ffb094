#pragma once

#include <cstdint>
#include <vector>

#include "tenon/plugin/sdk.hpp"

namespace tenon::gpu {

/// Gives the jobs of one slab the scratch memory of the slab before. They share a stream, so they
/// run in order.
class RecycledScratch final : public IScratch {
 public:
  explicit RecycledScratch(IScratch& upstream) : upstream_(upstream) {}

  void recycle() { taken_ = 0; }

  Status allocate(std::uint64_t bytes, void** handle, Message* message) noexcept override {
    return plugin::guard(message, [&] {
      if (taken_ == blocks_.size()) blocks_.emplace_back();
      Block& block = blocks_[taken_++];
      if (block.bytes < bytes)
        block = {plugin::allocate_scratch({nullptr, &upstream_}, bytes), bytes};
      *handle = block.memory;
      return Status::ok;
    });
  }

 private:
  struct Block {
    void* memory = nullptr;
    std::uint64_t bytes = 0;
  };

  IScratch& upstream_;
  std::vector<Block> blocks_;
  std::size_t taken_ = 0;
};

}  // namespace tenon::gpu
