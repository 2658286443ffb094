// What a device can do, and the Vulkan objects that all its work shares.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "api.hpp"
#include "compiler.hpp"
#include "tenon/plugin/backend.hpp"
#include "tenon/plugin/identity.hpp"

namespace tenon::vulkan {

/// Those with Vulkan 1.2 and buffer device addresses, discrete cards first. If there are none, it
/// throws the reason.
std::vector<VkPhysicalDevice> list_devices();

/// What TENON_VULKAN_DISABLE holds.
std::string_view disabled_feature();
inline constexpr std::string_view cooperative_matrix_feature = "cooperative_matrix";

/// An open device.
class Hardware {
 public:
  struct Queue {
    VkQueue handle = nullptr;
    std::mutex mutex;  ///< For submitting.
  };

  Hardware(VkPhysicalDevice physical_device, std::int32_t device_index);

  VkDevice device() const { return device_.get(); }
  const VkPhysicalDeviceLimits& limits() const { return properties.limits; }
  std::uint32_t max_group_size() const {
    return std::min(limits().maxComputeWorkGroupInvocations, limits().maxComputeWorkGroupSize[0]);
  }
  bool is_discrete() const { return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU; }

 private:
  struct DestroyDevice {
    void operator()(VkDevice device) const { api.vkDestroyDevice(device, nullptr); }
  };

  void read_properties(const std::vector<VkExtensionProperties>& extensions);
  void open(const std::vector<VkExtensionProperties>& extensions);
  void create_layouts();

  std::unique_ptr<VkDevice_T, DestroyDevice> device_;  ///< It must outlive the layouts.

 public:
  VkPhysicalDevice physical;
  std::int32_t index;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  DeviceKind kind = DeviceKind::gpu;
  std::string description;
  std::string version;
  CardId card_id;
  std::uint32_t compute_units = 0;
  std::uint64_t max_allocation_bytes = 0;
  bool has_64_bit_integers = false;
  ShaderFeatures shader_features;

  std::uint32_t queue_family = 0;
  std::uint32_t timestamp_bits = 0;
  mutable std::deque<Queue> queues;

  /// Every kernel takes one uniform block, at a dynamic offset.
  Owned<VkDescriptorSetLayout> set_layout;
  Owned<VkPipelineLayout> pipeline_layout;
};

}  // namespace tenon::vulkan
