#include "hardware.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <utility>

namespace tenon::vulkan {
namespace {

/// Streams take turns among so many of a family's queues.
constexpr std::uint32_t max_queues = 4;

/// Vulkan's core does not count them. These are ordinary figures, for a driver that does not say.
constexpr std::uint32_t usual_discrete_units = 48;
constexpr std::uint32_t usual_integrated_units = 12;

constexpr std::uint32_t apple_vendor = 0x106B;

template <class Head, class Next>
void chain(Head& head, Next& next) {
  next.pNext = std::exchange(head.pNext, &next);
}

struct Features {
  Features() {
    chain(all, version_1_1);
    chain(all, version_1_2);
  }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features version_1_1{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features version_1_2{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
#ifdef VK_KHR_cooperative_matrix
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
#endif
};

VkPhysicalDeviceProperties basic_properties(VkPhysicalDevice device) {
  VkPhysicalDeviceProperties properties;
  api.vkGetPhysicalDeviceProperties(device, &properties);
  return properties;
}

/// Null if it has all that is needed.
const char* lack_of(VkPhysicalDevice device) {
  if (basic_properties(device).apiVersion < VK_API_VERSION_1_2) return "Vulkan 1.2";
  Features features;
  api.vkGetPhysicalDeviceFeatures2(device, &features.all);
  if (features.version_1_2.bufferDeviceAddress == VK_FALSE) return "buffer device addresses";
  if (features.version_1_2.timelineSemaphore == VK_FALSE) return "timeline semaphores";
  return features.version_1_2.uniformBufferStandardLayout == VK_FALSE ? "std430 uniform blocks"
                                                                      : nullptr;
}

/// A mode is set for one width only where the device lets widths differ.
void read_float_controls(const VkPhysicalDeviceVulkan12Properties& device, ShaderFeatures& to) {
  const auto allows = [](VkShaderFloatControlsIndependence independence, int bits) {
    return independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL ||
           (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY && bits == 32);
  };
  const auto controls = [&](int bits, VkBool32 subnormals, VkBool32 special, VkBool32 even) {
    return FloatControls{subnormals != VK_FALSE && allows(device.denormBehaviorIndependence, bits),
                         special != VK_FALSE,
                         even != VK_FALSE && allows(device.roundingModeIndependence, bits)};
  };
  to.f16 = controls(16, device.shaderDenormPreserveFloat16,
                    device.shaderSignedZeroInfNanPreserveFloat16, VK_FALSE);
  to.f32 =
      controls(32, device.shaderDenormPreserveFloat32, device.shaderSignedZeroInfNanPreserveFloat32,
               device.shaderRoundingModeRTEFloat32);
  to.f64 =
      controls(64, device.shaderDenormPreserveFloat64, device.shaderSignedZeroInfNanPreserveFloat64,
               device.shaderRoundingModeRTEFloat64);
}

#ifdef VK_KHR_cooperative_matrix
/// The largest that the kernel can use, on a device that has the extension.
MatrixShape matrix_shape_of(const Hardware& hardware) {
  Features offered;
  chain(offered.all, offered.matrices);
  api.vkGetPhysicalDeviceFeatures2(hardware.physical, &offered.all);
  if (offered.matrices.cooperativeMatrix == VK_FALSE ||
      offered.version_1_2.shaderFloat16 == VK_FALSE ||
      offered.version_1_2.vulkanMemoryModel == VK_FALSE ||
      offered.version_1_2.vulkanMemoryModelDeviceScope == VK_FALSE ||
      api.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR == nullptr) {
    return {};
  }
  const auto products = enumerate<VkCooperativeMatrixPropertiesKHR>(
      [&](auto... out) {
        TENON_VK(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR, hardware.physical, out...);
      },
      {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  MatrixShape best;
  for (const VkCooperativeMatrixPropertiesKHR& each : products) {
    const MatrixShape shape{each.MSize, each.NSize, each.KSize};
    if (each.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && each.BType == each.AType &&
        each.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && each.ResultType == each.CType &&
        each.scope == VK_SCOPE_SUBGROUP_KHR && each.saturatingAccumulation == VK_FALSE &&
        shape.volume() > best.volume() &&
        suits_cooperative_kernel(shape, hardware.shader_features.subgroup_bits,
                                 hardware.max_group_size())) {
      best = shape;
    }
  }
  return best;
}
#endif

}  // namespace

std::vector<VkPhysicalDevice> list_devices() {
  load_api();
  auto devices = enumerate<VkPhysicalDevice>([](std::uint32_t* count, VkPhysicalDevice* items) {
    // So the loader answers if none of its drivers has a device.
    const VkResult code = api.vkEnumeratePhysicalDevices(api.instance, count, items);
    if (code == VK_ERROR_INITIALIZATION_FAILED) *count = 0;
    if (code != VK_ERROR_INITIALIZATION_FAILED) check(code, "vkEnumeratePhysicalDevices");
  });
  std::string reasons;
  std::erase_if(devices, [&](VkPhysicalDevice device) {
    const char* const lack = lack_of(device);
    if (lack != nullptr) {
      reasons.append("; ").append(basic_properties(device).deviceName).append(" lacks ") += lack;
    }
    return lack != nullptr;
  });
  if (devices.empty())
    throw std::runtime_error("no Vulkan driver has a device that suits" + reasons);
  std::ranges::stable_sort(devices, {}, [](VkPhysicalDevice device) {
    const VkPhysicalDeviceType type = basic_properties(device).deviceType;
    return std::pair(type == VK_PHYSICAL_DEVICE_TYPE_CPU,
                     type != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  });
  return devices;
}

std::string_view disabled_feature() {
  const char* const variable = std::getenv("TENON_VULKAN_DISABLE");
  return variable != nullptr ? variable : "";
}

Hardware::Hardware(VkPhysicalDevice physical_device, std::int32_t device_index)
    : physical(physical_device), index(device_index) {
  const auto extensions = enumerate<VkExtensionProperties>([&](auto... out) {
    TENON_VK(vkEnumerateDeviceExtensionProperties, physical, nullptr, out...);
  });
  read_properties(extensions);
  open(extensions);
  create_layouts();
}

void Hardware::read_properties(const std::vector<VkExtensionProperties>& extensions) {
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties version_1_1{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties version_1_2{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceMaintenance4Properties buffers{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
      .maxBufferSize = UINT64_MAX};
  VkPhysicalDevicePCIBusInfoPropertiesEXT pci{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT, .pciBus = UINT32_MAX};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  chain(all, version_1_1);
  chain(all, version_1_2);
  if (has_extension(extensions, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) chain(all, buffers);
  if (has_extension(extensions, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) chain(all, pci);
  if (has_extension(extensions, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(all, nvidia);
  if (has_extension(extensions, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(all, amd);
  api.vkGetPhysicalDeviceProperties2(physical, &all);
  api.vkGetPhysicalDeviceMemoryProperties(physical, &memory);

  properties = all.properties;
  if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) kind = DeviceKind::cpu;
  description = std::string(properties.deviceName) + ", " + version_1_2.driverInfo;
  version = "Vulkan " + std::to_string(VK_API_VERSION_MAJOR(properties.apiVersion)) + '.' +
            std::to_string(VK_API_VERSION_MINOR(properties.apiVersion));
  std::ranges::copy(version_1_1.deviceUUID, card_id.uuid);
  card_id.pci_domain = static_cast<std::int32_t>(pci.pciDomain);
  card_id.pci_bus = static_cast<std::int32_t>(pci.pciBus);
  card_id.pci_device = static_cast<std::int32_t>(pci.pciDevice);
  max_allocation_bytes = std::min(version_1_1.maxMemoryAllocationSize, buffers.maxBufferSize);

  compute_units = nvidia.shaderSMCount + amd.activeComputeUnitCount;
  if (kind == DeviceKind::cpu) compute_units = std::thread::hardware_concurrency();
  if (compute_units == 0)
    compute_units = is_discrete() ? usual_discrete_units : usual_integrated_units;

  // Metal chooses a width for each kernel on AMD's and Intel's GPUs, and MoltenVK then leaves part
  // of every subgroup idle, even if it is asked for full ones.
  const bool fills_subgroups =
      version_1_2.driverID != VK_DRIVER_ID_MOLTENVK || properties.vendorID == apple_vendor;
  if (fills_subgroups && (version_1_1.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
      (version_1_1.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0) {
    shader_features.subgroup_bits = std::countr_zero(version_1_1.subgroupSize);
  }
  read_float_controls(version_1_2, shader_features);
  shader_features.limits_loops = version_1_2.driverID == VK_DRIVER_ID_MESA_LLVMPIPE;
}

void Hardware::open(const std::vector<VkExtensionProperties>& extensions) {
  Features offered;
  Features used;
  std::vector<const char*> enabled;
  const auto enable = [&](const char* name) {
    return has_extension(extensions, name) && (enabled.push_back(name), true);
  };
  enable("VK_KHR_portability_subset");  // Vulkan requires that of a device that has it.
  // Without one of these, only the timestamps of one submission can be compared.
  if (!enable("VK_KHR_calibrated_timestamps")) enable("VK_EXT_calibrated_timestamps");
  if (enable(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
    chain(offered.all, offered.subgroups);
    chain(used.all, used.subgroups);
  }
  api.vkGetPhysicalDeviceFeatures2(physical, &offered.all);
  const auto use = [](VkBool32& feature, VkBool32 is_offered) {
    return (feature = is_offered) != VK_FALSE;
  };
  used.version_1_2.bufferDeviceAddress = VK_TRUE;
  used.version_1_2.timelineSemaphore = VK_TRUE;
  used.version_1_2.uniformBufferStandardLayout = VK_TRUE;
  has_64_bit_integers = use(used.all.features.shaderInt64, offered.all.features.shaderInt64);
  shader_features.has_f64 =
      use(used.all.features.shaderFloat64, offered.all.features.shaderFloat64);
  shader_features.has_narrow_access =
      use(used.version_1_1.storageBuffer16BitAccess,
          offered.version_1_1.storageBuffer16BitAccess) &&
      use(used.version_1_2.storageBuffer8BitAccess, offered.version_1_2.storageBuffer8BitAccess);
  if (!use(used.subgroups.computeFullSubgroups, offered.subgroups.computeFullSubgroups)) {
    shader_features.subgroup_bits = 0;
  }
  if (!shader_features.has_f64) shader_features.f64 = {};
#ifdef VK_KHR_cooperative_matrix
  if (disabled_feature() != cooperative_matrix_feature &&
      has_extension(extensions, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) {
    shader_features.matrix = matrix_shape_of(*this);
  }
  if (shader_features.matrix.volume() != 0) {
    enabled.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
    chain(used.all, used.matrices);
    used.matrices.cooperativeMatrix = VK_TRUE;
    used.version_1_2.shaderFloat16 = VK_TRUE;
    used.version_1_2.vulkanMemoryModel = VK_TRUE;
    // With that model enabled, the other kernels' atomic operations need this.
    used.version_1_2.vulkanMemoryModelDeviceScope = VK_TRUE;
  }
#endif

  // One without graphics does not hold up the desktop.
  const auto families = enumerate<VkQueueFamilyProperties>(
      [&](auto... out) { api.vkGetPhysicalDeviceQueueFamilyProperties(physical, out...); });
  const auto family =
      std::ranges::max_element(families, {}, [](const VkQueueFamilyProperties& each) {
        return std::tuple((each.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0,
                          each.timestampValidBits != 0,
                          (each.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0);
      });
  if (family == families.end() || (family->queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) {
    throw std::runtime_error(description + " has no compute queue");
  }
  queue_family = static_cast<std::uint32_t>(family - families.begin());
  timestamp_bits = family->timestampValidBits;

  const std::vector<float> priorities(max_queues, 0.5F);
  const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = queue_family,
                                           .queueCount = std::min(family->queueCount, max_queues),
                                           .pQueuePriorities = priorities.data()};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &used.all,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue_info,
                                .enabledExtensionCount = static_cast<std::uint32_t>(enabled.size()),
                                .ppEnabledExtensionNames = enabled.data()};
  VkDevice handle = nullptr;
  TENON_VK(vkCreateDevice, physical, &info, nullptr, &handle);
  device_.reset(handle);
  for (std::uint32_t i = 0; i < queue_info.queueCount; ++i) {
    api.vkGetDeviceQueue(handle, queue_family, i, &queues.emplace_back().handle);
  }
}

void Hardware::create_layouts() {
  const VkDescriptorSetLayoutBinding binding{0, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1,
                                             VK_SHADER_STAGE_COMPUTE_BIT};
  const VkDescriptorSetLayoutCreateInfo set_info{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = 1,
      .pBindings = &binding};
  set_layout = TENON_VK_CREATE(DescriptorSetLayout, device(), set_info);
  VkDescriptorSetLayout set = set_layout.get();
  const VkPushConstantRange pushed{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(LoopCheck)};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = 1,
                                        .pSetLayouts = &set,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &pushed};
  pipeline_layout = TENON_VK_CREATE(PipelineLayout, device(), info);
}

}  // namespace tenon::vulkan
