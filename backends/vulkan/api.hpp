// Vulkan's functions, from a loader that is found at run time, with owning handles and exceptions.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "gpu/process.hpp"

namespace tenon::vulkan {

// clang-format off
#define TENON_VULKAN_FUNCTIONS(X)                                                                  \
  X(vkAllocateCommandBuffers) X(vkAllocateDescriptorSets) X(vkAllocateMemory)                      \
  X(vkBeginCommandBuffer) X(vkBindBufferMemory) X(vkCmdBindDescriptorSets) X(vkCmdBindPipeline)    \
  X(vkCmdCopyBuffer) X(vkCmdDispatch) X(vkCmdExecuteCommands) X(vkCmdPipelineBarrier)              \
  X(vkCmdResetQueryPool) X(vkCmdWriteTimestamp) X(vkCreateBuffer) X(vkCreateCommandPool)           \
  X(vkCreateComputePipelines) X(vkCreateDescriptorPool) X(vkCreateDescriptorSetLayout)             \
  X(vkCreateDevice) X(vkCreatePipelineCache) X(vkCreatePipelineLayout) X(vkCreateQueryPool)        \
  X(vkCreateSemaphore) X(vkCreateShaderModule) X(vkDestroyBuffer) X(vkDestroyCommandPool)          \
  X(vkDestroyDescriptorPool) X(vkDestroyDescriptorSetLayout) X(vkDestroyDevice)                    \
  X(vkDestroyPipeline) X(vkDestroyPipelineCache) X(vkDestroyPipelineLayout) X(vkDestroyQueryPool)  \
  X(vkDestroySemaphore) X(vkDestroyShaderModule) X(vkEndCommandBuffer)                             \
  X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices) X(vkFreeMemory)            \
  X(vkGetBufferDeviceAddress) X(vkGetBufferMemoryRequirements) X(vkGetDeviceQueue)                 \
  X(vkGetPhysicalDeviceFeatures2) X(vkGetPhysicalDeviceMemoryProperties)                           \
  X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceProperties2)                               \
  X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkGetPipelineCacheData) X(vkGetQueryPoolResults)   \
  X(vkGetSemaphoreCounterValue) X(vkMapMemory) X(vkQueueSubmit) X(vkResetCommandPool)              \
  X(vkUpdateDescriptorSets) X(vkWaitSemaphores) X(vkCmdPushConstants)
// clang-format on

struct Api {
  VkInstance instance = nullptr;
#define TENON_DECLARE(name) PFN_##name name = nullptr;
  TENON_VULKAN_FUNCTIONS(TENON_DECLARE)
#ifdef VK_KHR_cooperative_matrix
  TENON_DECLARE(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)  // Null if no driver has it.
#endif
#undef TENON_DECLARE
};

/// Constant once `load_api` has returned.
extern Api api;

/// Loads the loader, and makes the instance. Throws the reason if it cannot.
void load_api();

/// Throws "`operation`: VK_ERROR_NAME (code)", as the exception that fits the code.
[[noreturn]] void fail(VkResult code, std::string_view operation);

inline void check(VkResult code, std::string_view operation) {
  if (code < 0) fail(code, operation);
}

template <class Handle>
struct Destroy {
  VkDevice device = nullptr;
  void (*function)(VkDevice, Handle, const VkAllocationCallbacks*) = nullptr;

  void operator()(Handle handle) const {
    if (!gpu::is_forked_child()) function(device, handle, nullptr);
  }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle>>;

/// Calls one of the vkCreate functions.
template <class Handle, class Function, class Info>
Owned<Handle> create(const char* operation, Function function, Destroy<Handle> destroy,
                     const Info& info) {
  gpu::refuse_forked_child();
  Handle handle = nullptr;
  check(function(destroy.device, &info, nullptr, &handle), operation);
  return {handle, destroy};
}

/// Calls `function(&count, items)` for the count, and then for the items, which start as `blank`.
template <class Item, class Function>
std::vector<Item> enumerate(Function function, const Item& blank = {}) {
  std::uint32_t count = 0;
  function(&count, nullptr);
  std::vector<Item> items(count, blank);
  function(&count, items.data());
  items.resize(count);
  return items;
}

bool has_extension(const std::vector<VkExtensionProperties>& extensions, std::string_view name);

}  // namespace tenon::vulkan

// These name the function in its errors.
#define TENON_VK(function, ...) \
  ::tenon::vulkan::check(::tenon::vulkan::api.function(__VA_ARGS__), #function)
#define TENON_VK_CREATE(Kind, device, info)                                                \
  ::tenon::vulkan::create<Vk##Kind>("vkCreate" #Kind, ::tenon::vulkan::api.vkCreate##Kind, \
                                    {device, ::tenon::vulkan::api.vkDestroy##Kind}, info)
