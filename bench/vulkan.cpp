// bench_vulkan: the cases of gpu_moves.hpp, beside the bare Vulkan calls on a VkDevice of their
// own.
#include <vulkan/vulkan_core.h>

#include <cstring>
#include <string>
#include <tenon/plugin/vulkan.hpp>

#include "gpu_moves.hpp"

namespace {

using namespace tenon;

/// It destroys nothing, since it lasts as long as the program.
class Vulkan final : public bench::BareApi {
 public:
  explicit Vulkan(Device tested) {
    auto* const physical =
        static_cast<VkPhysicalDevice>(tested.extension<IVulkan>()->physical_device());
    vkGetPhysicalDeviceMemoryProperties(physical, &memory_);
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
    const VkDeviceCreateInfo device{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &queue};
    check(vkCreateDevice(physical, &device, nullptr, &device_));
    vkGetDeviceQueue(device_, 0, 0, &queue_);
    const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    check(vkCreateCommandPool(device_, &pool, nullptr, &pool_));
    const VkCommandBufferAllocateInfo commands{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                               nullptr, pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    check(vkAllocateCommandBuffers(device_, &commands, &commands_));
  }

 private:
  static constexpr VkMemoryPropertyFlags fast_for_host = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                                         VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                                                         VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

  struct Buffer {
    VkBuffer handle = nullptr;
    void* host = nullptr;  ///< Null unless it is `fast_for_host`.
  };

  void prepare(const Tensor& values) override {
    pinned_ = allocate(values.storage_bytes(), fast_for_host);
    std::memcpy(pinned_.host, values.data<float>(), values.storage_bytes());
    for (Buffer& buffer : remote_) {
      buffer = allocate(values.storage_bytes(), VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
      run_copy(pinned_, buffer, values.storage_bytes());
    }
  }

  // Pageable memory is copied straight to the device's where that is mapped, and else staged.
  void upload(const Tensor& host) override {
    const bool is_direct = is_pageable(host) && remote_[1].host != nullptr;
    if (is_pageable(host)) {
      std::memcpy((is_direct ? remote_[1] : pinned_).host, host.data<float>(),
                  host.storage_bytes());
    }
    if (!is_direct) run_copy(pinned_, remote_[1], host.storage_bytes());
  }

  void download(const Tensor& host) override {
    const bool is_direct = is_pageable(host) && remote_[0].host != nullptr;
    if (!is_direct) run_copy(remote_[0], pinned_, host.storage_bytes());
    if (is_pageable(host)) {
      std::memcpy(host.data<float>(), (is_direct ? remote_[0] : pinned_).host,
                  host.storage_bytes());
    }
  }

  void copy(std::size_t bytes) override { run_copy(remote_[0], remote_[1], bytes); }

  static bool is_pageable(const Tensor& host) {
    return host.memory_traits().kind == MemoryKind::host;
  }

  static void check(VkResult code) {
    if (code != VK_SUCCESS) throw std::runtime_error("Vulkan error " + std::to_string(code));
  }

  Buffer allocate(std::size_t bytes, VkMemoryPropertyFlags flags) const {
    Buffer buffer;
    const VkBufferCreateInfo info{
        VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, bytes,
        VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    check(vkCreateBuffer(device_, &info, nullptr, &buffer.handle));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device_, buffer.handle, &needs);
    const auto has = [&](std::uint32_t type, VkMemoryPropertyFlags wanted) {
      return (needs.memoryTypeBits >> type & 1) != 0 &&
             (memory_.memoryTypes[type].propertyFlags & wanted) == wanted;
    };
    std::uint32_t type = 0;
    while (!has(type, flags)) {
      if (++type == memory_.memoryTypeCount) throw std::runtime_error("no memory type suits");
    }
    const VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                       type};
    VkDeviceMemory memory = nullptr;
    check(vkAllocateMemory(device_, &request, nullptr, &memory));
    check(vkBindBufferMemory(device_, buffer.handle, memory, 0));
    if (has(type, fast_for_host)) check(vkMapMemory(device_, memory, 0, bytes, 0, &buffer.host));
    return buffer;
  }

  void run_copy(const Buffer& source, const Buffer& destination, std::size_t bytes) {
    check(vkResetCommandPool(device_, pool_, 0));
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vkBeginCommandBuffer(commands_, &begin));
    const VkBufferCopy region{0, 0, bytes};
    vkCmdCopyBuffer(commands_, source.handle, destination.handle, 1, &region);
    check(vkEndCommandBuffer(commands_));
    const VkSubmitInfo submit{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                              .commandBufferCount = 1,
                              .pCommandBuffers = &commands_};
    check(vkQueueSubmit(queue_, 1, &submit, nullptr));
    check(vkQueueWaitIdle(queue_));
  }

  VkPhysicalDeviceMemoryProperties memory_{};
  VkDevice device_ = nullptr;
  VkQueue queue_ = nullptr;
  VkCommandPool pool_ = nullptr;
  VkCommandBuffer commands_ = nullptr;
  Buffer pinned_;
  Buffer remote_[2];
};

}  // namespace

int main(int argc, char** argv) {
  return bench::time_moves(argc, argv, "vulkan",
                           [](Device device) { return std::make_unique<Vulkan>(device); });
}
