#include "commands.hpp"

#include <algorithm>
#include <utility>

namespace tenon::vulkan {
namespace {

/// Blocks start within so many bytes of a chunk. The last may reach `uniform_bytes` further.
constexpr std::size_t chunk_bytes = 56 << 10;

constexpr VkPipelineStageFlags device_stages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags device_writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags device_reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

}  // namespace

Commands::Commands(const Hardware& hardware, Memory& arguments, VkCommandBufferLevel level)
    : hardware_(hardware),
      arguments_(arguments),
      is_primary_(level == VK_COMMAND_BUFFER_LEVEL_PRIMARY) {
  const VkCommandPoolCreateInfo pool_info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = hardware.queue_family};
  pool_ = TENON_VK_CREATE(CommandPool, hardware.device(), pool_info);
  const VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                         pool_.get(), level, 1};
  TENON_VK(vkAllocateCommandBuffers, hardware.device(), &info, &buffer_);
}

void Commands::begin() {
  gpu::refuse_forked_child();
  if (has_begun_) return;
  if (!is_reset_) TENON_VK(vkResetCommandPool, hardware_.device(), pool_.get(), 0);
  const VkCommandBufferInheritanceInfo nothing{VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                      is_primary_ ? VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
                                                  : VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
                                      &nothing};
  TENON_VK(vkBeginCommandBuffer, buffer_, &info);
  has_begun_ = true;
}

void Commands::barrier(VkPipelineStageFlags stages, VkAccessFlags accesses) {
  const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, device_writes, accesses};
  api.vkCmdPipelineBarrier(buffer_, device_stages, stages, 0, 1, &all, 0, nullptr, 0, nullptr);
}

VkCommandBuffer Commands::next() {
  begin();
  barrier(device_stages, device_reads | device_writes);
  ++count_;
  return buffer_;
}

void Commands::hold(std::shared_ptr<const void> object) {
  if (held_.empty() || held_.back() != object) held_.push_back(std::move(object));
}

void Commands::copy(Location source, Location destination, std::uint64_t bytes) {
  const VkBufferCopy region{source.offset, destination.offset, bytes};
  api.vkCmdCopyBuffer(next(), source.block->buffer.get(), destination.block->buffer.get(), 1,
                      &region);
}

Commands::Chunk Commands::make_chunk() const {
  VkDevice device = hardware_.device();
  Chunk chunk{arguments_.allocate_shared(chunk_bytes + uniform_bytes)};
  const Location start = arguments_.at(chunk.memory.get());
  chunk.host = start.host();

  const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1};
  const VkDescriptorPoolCreateInfo pool_info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = 1,
                                             .poolSizeCount = 1,
                                             .pPoolSizes = &size};
  chunk.pool = TENON_VK_CREATE(DescriptorPool, device, pool_info);
  VkDescriptorSetLayout layout = hardware_.set_layout.get();
  const VkDescriptorSetAllocateInfo set_info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                             nullptr, chunk.pool.get(), 1, &layout};
  TENON_VK(vkAllocateDescriptorSets, device, &set_info, &chunk.set);
  const VkDescriptorBufferInfo window{start.block->buffer.get(), start.offset, uniform_bytes};
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = chunk.set,
                                   .descriptorCount = 1,
                                   .descriptorType = size.type,
                                   .pBufferInfo = &window};
  api.vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
  return chunk;
}

void Commands::push(const LoopCheck& constants) {
  begin();
  api.vkCmdPushConstants(buffer_, hardware_.pipeline_layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                         sizeof constants, &constants);
}

std::byte* Commands::dispatch(VkPipeline pipeline, std::uint32_t groups, std::size_t bytes) {
  if (used_bytes_ > chunk_bytes) {
    ++chunk_;
    used_bytes_ = 0;
  }
  if (chunk_ == chunks_.size()) chunks_.push_back(make_chunk());
  const Chunk& chunk = chunks_[chunk_];
  const auto offset = static_cast<std::uint32_t>(used_bytes_);
  api.vkCmdBindPipeline(next(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  api.vkCmdBindDescriptorSets(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE,
                              hardware_.pipeline_layout.get(), 0, 1, &chunk.set, 1, &offset);
  api.vkCmdDispatch(buffer_, groups, 1, 1);
  const std::size_t alignment = hardware_.limits().minUniformBufferOffsetAlignment;
  used_bytes_ += (bytes + alignment - 1) / alignment * alignment;
  return chunk.host + offset;
}

VkCommandBuffer Commands::finish() {
  begin();
  if (is_primary_)
    barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  TENON_VK(vkEndCommandBuffer, buffer_);
  return buffer_;
}

// If the pool cannot be reset, the next `begin` tries again.
void Commands::reset() noexcept {
  is_reset_ = api.vkResetCommandPool(hardware_.device(), pool_.get(), 0) == VK_SUCCESS;
  held_.clear();
  chunk_ = used_bytes_ = count_ = 0;
  has_begun_ = false;
}

}  // namespace tenon::vulkan
