// Stands in for the Vulkan loader, and changes the answers of the real one, so that lavapipe can
// stand for other devices. VULKAN_DISGUISE holds any of these words:
//
//   card         discrete, with 256 MiB that the host cannot map, and an incoherent host type
//   least        the lowest limits that Vulkan allows, and no f64, narrow access or full subgroups
//   lone         one thread in a group
//   metal        MoltenVK on AMD: subgroups are half full, and timestamps come late
//   no-int64     no 64-bit integers
//   no-addresses no buffer device addresses
//   old          a version before 1.2
//   lost, full   the first submission fails with that error
//   reset        every call succeeds, and every semaphore is at its greatest value
//   flaky        any call that makes or queues something fails, when `disguise_fail_after` says
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

namespace {

constexpr VkDeviceSize card_bytes = 256 << 20;
enum CardType : std::uint32_t { local_type, incoherent_type, coherent_type, card_types };

VkInstance instance = nullptr;
std::mutex mutex;
std::map<VkDeviceMemory, VkMemoryAllocateInfo> allocations;

bool is(std::string_view word) {
  const char* const words = std::getenv("VULKAN_DISGUISE");
  return words != nullptr && std::string_view(words).find(word) != std::string_view::npos;
}

PFN_vkVoidFunction real_address(VkInstance of, const char* name) {
  static const auto address_of = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen(REAL_LOADER, RTLD_NOW), "vkGetInstanceProcAddr"));
  return address_of(of, name);
}

#define REAL(name) reinterpret_cast<PFN_##name>(real_address(instance, #name))

void change(VkPhysicalDeviceProperties& properties) {
  if (is("card")) properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (is("old")) properties.apiVersion = VK_API_VERSION_1_1;
  if (is("least")) {
    properties.limits.maxComputeWorkGroupInvocations = 128;
    properties.limits.maxComputeSharedMemorySize = 16384;
    properties.limits.minUniformBufferOffsetAlignment = 256;
  }
  if (is("lone")) properties.limits.maxComputeWorkGroupInvocations = 1;
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  REAL(vkGetPhysicalDeviceProperties)(device, properties);
  change(*properties);
}

void get_all_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  REAL(vkGetPhysicalDeviceProperties2)(device, properties);
  change(properties->properties);
  auto* each = static_cast<VkBaseOutStructure*>(properties->pNext);
  for (; each != nullptr && is("metal"); each = each->pNext) {
    if (each->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)
      reinterpret_cast<VkPhysicalDeviceVulkan11Properties*>(each)->subgroupSize *= 2;
    if (each->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)
      reinterpret_cast<VkPhysicalDeviceVulkan12Properties*>(each)->driverID = VK_DRIVER_ID_MOLTENVK;
  }
}

template <class Struct>
void clear_if(bool clears, void* chain, VkStructureType type, VkBool32 Struct::*feature) {
  for (auto* each = static_cast<VkBaseOutStructure*>(chain); each != nullptr; each = each->pNext) {
    if (clears && each->sType == type) reinterpret_cast<Struct*>(each)->*feature = VK_FALSE;
  }
}

void get_features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* all) {
  REAL(vkGetPhysicalDeviceFeatures2)(device, all);
  if (is("least")) all->features.shaderFloat64 = VK_FALSE;
  if (is("no-int64")) all->features.shaderInt64 = VK_FALSE;
  const VkStructureType version_1_2 = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
  clear_if(is("no-addresses"), all, version_1_2,
           &VkPhysicalDeviceVulkan12Features::bufferDeviceAddress);
  clear_if(is("least"), all, version_1_2,
           &VkPhysicalDeviceVulkan12Features::storageBuffer8BitAccess);
  clear_if(is("least"), all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
           &VkPhysicalDeviceSubgroupSizeControlFeatures::computeFullSubgroups);
}

void get_card_memory(VkPhysicalDevice /*device*/, VkPhysicalDeviceMemoryProperties* memory) {
  const VkMemoryPropertyFlags visible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
  *memory = {card_types,
             {{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0},
              {visible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 1},
              {visible | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, 1}},
             2,
             {{card_bytes, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {4 * card_bytes, 0}}};
}

void get_card_requirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
  REAL(vkGetBufferMemoryRequirements)(device, buffer, needs);
  needs->memoryTypeBits = (1 << card_types) - 1;
}

VkResult allocate_on_card(VkDevice device, const VkMemoryAllocateInfo* info,
                          const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
  const std::lock_guard guard(mutex);
  VkDeviceSize used = info->allocationSize;
  for (const auto& [handle, other] : allocations) {
    if (other.memoryTypeIndex == local_type) used += other.allocationSize;
  }
  if (info->memoryTypeIndex == local_type && used > card_bytes)
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkMemoryAllocateInfo only_type = *info;
  only_type.memoryTypeIndex = 0;
  const VkResult code = REAL(vkAllocateMemory)(device, &only_type, callbacks, memory);
  if (code == VK_SUCCESS) allocations[*memory] = *info;
  return code;
}

void free_on_card(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* callbacks) {
  const std::lock_guard guard(mutex);
  allocations.erase(memory);
  REAL(vkFreeMemory)(device, memory, callbacks);
}

// Tenon flushes nothing, so it must not map memory that is not coherent.
VkResult map_on_card(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                     VkMemoryMapFlags flags, void** host) {
  const std::lock_guard guard(mutex);
  if (allocations.at(memory).memoryTypeIndex != coherent_type) return VK_ERROR_MEMORY_MAP_FAILED;
  return REAL(vkMapMemory)(device, memory, offset, size, flags, host);
}

VkResult submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* batches, VkFence fence) {
  static bool has_failed = false;
  if (std::exchange(has_failed, true)) return REAL(vkQueueSubmit)(queue, count, batches, fence);
  return is("lost") ? VK_ERROR_DEVICE_LOST : VK_ERROR_OUT_OF_HOST_MEMORY;
}

VkResult read_after_reset(VkDevice device, VkSemaphore /*semaphore*/, std::uint64_t* value) {
  *value = UINT64_MAX;
  return REAL(vkDeviceWaitIdle)(device);
}

VkResult read_late(VkDevice device, VkQueryPool pool, std::uint32_t first, std::uint32_t count,
                   std::size_t bytes, void* results, VkDeviceSize stride,
                   VkQueryResultFlags flags) {
  static int calls = 0;
  if (++calls % 3 != 0) return VK_NOT_READY;
  return REAL(vkGetQueryPoolResults)(device, pool, first, count, bytes, results, stride, flags);
}

PFN_vkVoidFunction disguised_address(VkInstance of, const char* name) {
#define REPLACE(function, replacement)     \
  if (std::string_view(name) == #function) \
  return reinterpret_cast<PFN_vkVoidFunction>(PFN_##function{replacement})
  REPLACE(vkGetPhysicalDeviceProperties, get_properties);
  REPLACE(vkGetPhysicalDeviceProperties2, get_all_properties);
  REPLACE(vkGetPhysicalDeviceFeatures2, get_features);
  if (is("lost") || is("full")) REPLACE(vkQueueSubmit, submit);
  if (is("reset")) REPLACE(vkGetSemaphoreCounterValue, read_after_reset);
  if (is("metal")) REPLACE(vkGetQueryPoolResults, read_late);
  if (is("card")) {
    REPLACE(vkGetPhysicalDeviceMemoryProperties, get_card_memory);
    REPLACE(vkGetBufferMemoryRequirements, get_card_requirements);
    REPLACE(vkAllocateMemory, allocate_on_card);
    REPLACE(vkFreeMemory, free_on_card);
    REPLACE(vkMapMemory, map_on_card);
  }
  return real_address(of, name);
}

std::atomic<int> successes_left{-1};
std::atomic<bool> has_struck{false};
std::atomic<std::int64_t> live_objects{0};

PFN_vkVoidFunction flaky_address(VkInstance of, const char* name) {
#define WRAP(function, ...)                                                                 \
  if (std::string_view(name) == #function) {                                                \
    static const auto next = reinterpret_cast<PFN_##function>(disguised_address(of, name)); \
    return reinterpret_cast<PFN_vkVoidFunction>(                                            \
        static_cast<PFN_##function>([](auto... arguments) { __VA_ARGS__; }));               \
  }
#define MAY_FAIL(function, objects)                                               \
  WRAP(function, const bool fails = successes_left >= 0 && successes_left-- == 0; \
       if (fails) return has_struck = true, VK_ERROR_OUT_OF_DEVICE_MEMORY;        \
       const VkResult code = next(arguments...);                                  \
       if (code == VK_SUCCESS) live_objects += (objects); return code)
#define OBJECT(make, destroy) MAY_FAIL(make, 1) WRAP(destroy, --live_objects; next(arguments...))
  OBJECT(vkAllocateMemory, vkFreeMemory)
  OBJECT(vkCreateBuffer, vkDestroyBuffer)
  OBJECT(vkCreateCommandPool, vkDestroyCommandPool)
  OBJECT(vkCreateDescriptorPool, vkDestroyDescriptorPool)
  OBJECT(vkCreateQueryPool, vkDestroyQueryPool)
  OBJECT(vkCreateSemaphore, vkDestroySemaphore)
  MAY_FAIL(vkAllocateCommandBuffers, 0)
  MAY_FAIL(vkAllocateDescriptorSets, 0)
  MAY_FAIL(vkBeginCommandBuffer, 0)
  MAY_FAIL(vkBindBufferMemory, 0)
  MAY_FAIL(vkEndCommandBuffer, 0)
  MAY_FAIL(vkMapMemory, 0)
  MAY_FAIL(vkQueueSubmit, 0)
  MAY_FAIL(vkResetCommandPool, 0)
  return disguised_address(of, name);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// NOLINTNEXTLINE(readability-*): Vulkan's name.
PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance of, const char* name) {
  if (of != nullptr) instance = of;
  return is("flaky") ? flaky_address(of, name) : disguised_address(of, name);
}

void disguise_fail_after(int successes) { successes_left = successes; }

/// Returns whether a call has failed since `disguise_fail_after`.
bool disguise_stop_failing() {
  successes_left = -1;
  return has_struck.exchange(false);
}

std::int64_t disguise_live_objects() { return live_objects; }
}
#pragma GCC visibility pop
