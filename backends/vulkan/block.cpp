#include "block.hpp"

#include <string>
#include <vector>

#include "tenon/plugin/errors.hpp"

namespace tenon::vulkan {
namespace {

constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags mappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags cached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

/// The best first. A discrete card's tensors never spill to the host, where they would be slow.
std::vector<VkMemoryPropertyFlags> wishes_for(const Hardware& hardware, Purpose purpose) {
  if (purpose == Purpose::pinned) return {mappable | cached, mappable};
  if (purpose == Purpose::arguments) return {local | mappable, mappable};
  if (hardware.is_discrete()) return {local};
  return {local | mappable | cached, local | mappable, local, mappable};
}

}  // namespace

Block::Block(const Hardware& hardware, Purpose purpose, std::uint64_t bytes) {
  VkDevice device = hardware.device();
  const VkBufferCreateInfo buffer_info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = bytes,
      .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
               VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
               VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  buffer = TENON_VK_CREATE(Buffer, device, buffer_info);
  VkMemoryRequirements needs;
  api.vkGetBufferMemoryRequirements(device, buffer.get(), &needs);

  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkResult code = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  for (const VkMemoryPropertyFlags wish : wishes_for(hardware, purpose)) {
    // Vulkan lists the types with fewer flags first.
    for (std::uint32_t i = 0; i < hardware.memory.memoryTypeCount; ++i) {
      const auto [has, heap] = hardware.memory.memoryTypes[i];
      if ((needs.memoryTypeBits >> i & 1) == 0 || (has & wish) != wish ||
          (has & ~(local | mappable | cached)) != 0 ||
          needs.size > hardware.memory.memoryHeaps[heap].size) {
        continue;
      }
      const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
                                      i};
      VkDeviceMemory handle = nullptr;
      code = api.vkAllocateMemory(device, &info, nullptr, &handle);
      if (code != VK_SUCCESS) continue;
      memory = {handle, {device, api.vkFreeMemory}};
      TENON_VK(vkBindBufferMemory, device, buffer.get(), handle, 0);
      const VkBufferDeviceAddressInfo address_info{
          .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer.get()};
      address = api.vkGetBufferDeviceAddress(device, &address_info);
      void* mapped = nullptr;
      if ((wish & mappable) != 0)
        TENON_VK(vkMapMemory, device, handle, 0, VK_WHOLE_SIZE, 0, &mapped);
      host = static_cast<std::byte*>(mapped);
      is_cached = (has & cached) != 0;
      return;
    }
  }
  fail(code, "vkAllocateMemory");
}

}  // namespace tenon::vulkan
