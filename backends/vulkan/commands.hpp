// A command buffer, with all that its commands need until they have run.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <vector>

#include "memory.hpp"

namespace tenon::vulkan {

/// Each command starts after all the earlier ones of its queue have ended. Not thread-safe.
class Commands {
 public:
  /// A primary one is submitted once. A secondary one is executed by others, any number of times.
  Commands(const Hardware& hardware, Memory& arguments, VkCommandBufferLevel level);

  std::size_t count() const { return count_; }

  /// Where to record one more command.
  VkCommandBuffer next();

  /// Keeps `object` until `reset`.
  void hold(std::shared_ptr<const void> object);

  void copy(Location source, Location destination, std::uint64_t bytes);

  /// For the next dispatch.
  void push(const LoopCheck& constants);

  /// Returns the first `bytes` of the kernel's uniform block, for the caller to fill.
  std::byte* dispatch(VkPipeline pipeline, std::uint32_t groups, std::size_t bytes);

  /// Ends the recording. The host will see what a primary one writes.
  VkCommandBuffer finish();

  /// For another use, once its commands have run.
  void reset() noexcept;

 private:
  /// Room for the uniform blocks of many launches.
  struct Chunk {
    std::shared_ptr<void> memory;
    std::byte* host;
    Owned<VkDescriptorPool> pool;
    VkDescriptorSet set;
  };

  Chunk make_chunk() const;
  void begin();
  void barrier(VkPipelineStageFlags stages, VkAccessFlags accesses);

  const Hardware& hardware_;
  Memory& arguments_;
  bool is_primary_;
  std::vector<std::shared_ptr<const void>> held_;
  std::vector<Chunk> chunks_;
  std::size_t chunk_ = 0;  ///< The one that is being filled.
  std::size_t used_bytes_ = 0;
  Owned<VkCommandPool> pool_;
  VkCommandBuffer buffer_ = nullptr;
  bool is_reset_ = true;
  bool has_begun_ = false;
  std::size_t count_ = 0;
};

}  // namespace tenon::vulkan
