#include "api.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "platform/library.hpp"
#include "tenon/plugin/errors.hpp"

namespace tenon::vulkan {
namespace {

const char* name_of(VkResult code) {
#define TENON_NAME(name) \
  case name: return #name
  switch (code) {
    TENON_NAME(VK_ERROR_OUT_OF_HOST_MEMORY);
    TENON_NAME(VK_ERROR_OUT_OF_DEVICE_MEMORY);
    TENON_NAME(VK_ERROR_INITIALIZATION_FAILED);
    TENON_NAME(VK_ERROR_DEVICE_LOST);
    TENON_NAME(VK_ERROR_MEMORY_MAP_FAILED);
    TENON_NAME(VK_ERROR_LAYER_NOT_PRESENT);
    TENON_NAME(VK_ERROR_EXTENSION_NOT_PRESENT);
    TENON_NAME(VK_ERROR_FEATURE_NOT_PRESENT);
    TENON_NAME(VK_ERROR_INCOMPATIBLE_DRIVER);
    TENON_NAME(VK_ERROR_TOO_MANY_OBJECTS);
    default: return "an error";
  }
#undef TENON_NAME
}

PFN_vkGetInstanceProcAddr find_loader() try {
  // macOS searches neither the SDK's folder nor Homebrew's.
  return platform::Library::find({"libvulkan.so.1", "vulkan-1.dll", "libvulkan.1.dylib",
                                  "/usr/local/lib/libvulkan.1.dylib",
                                  "/opt/homebrew/lib/libvulkan.1.dylib", "libMoltenVK.dylib"})
      .function<PFN_vkGetInstanceProcAddr>("vkGetInstanceProcAddr");
} catch (const std::runtime_error& error) {
  throw std::runtime_error(std::string("the Vulkan loader is not installed: ") + error.what());
}

}  // namespace

Api api;

bool has_extension(const std::vector<VkExtensionProperties>& extensions, std::string_view name) {
  return std::ranges::any_of(extensions, [&](auto& each) { return each.extensionName == name; });
}

void fail(VkResult code, std::string_view operation) {
  const std::string text =
      std::string(operation) + ": " + name_of(code) + " (" + std::to_string(code) + ')';
  if (code == VK_ERROR_DEVICE_LOST) throw DeviceLost(text);
  if (code == VK_ERROR_OUT_OF_HOST_MEMORY || code == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
      code == VK_ERROR_MEMORY_MAP_FAILED || code == VK_ERROR_TOO_MANY_OBJECTS) {
    throw OutOfMemory(text);
  }
  throw std::runtime_error(text);
}

void load_api() {
  const PFN_vkGetInstanceProcAddr address_of = find_loader();
  const auto required = [&](VkInstance instance, const char* name) {
    if (const PFN_vkVoidFunction function = address_of(instance, name)) return function;
    throw std::runtime_error(std::string("the Vulkan loader is older than 1.2: it has no ") + name);
  };
#define TENON_FIND(instance, name) reinterpret_cast<PFN_##name>(required(instance, #name))
  if (api.instance == nullptr) {
    // Drivers such as MoltenVK, which lack some of Vulkan's graphics, are otherwise hidden.
    const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    const auto list = TENON_FIND(nullptr, vkEnumerateInstanceExtensionProperties);
    const bool has_portability = has_extension(
        enumerate<VkExtensionProperties>([&](auto... out) { list(nullptr, out...); }), portability);
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                        .pEngineName = "Tenon",
                                        .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                              .pApplicationInfo = &application};
    if (has_portability) {
      info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
      info.enabledExtensionCount = 1;
      info.ppEnabledExtensionNames = &portability;
    }
    VkInstance instance = nullptr;
    const VkResult code = TENON_FIND(nullptr, vkCreateInstance)(&info, nullptr, &instance);
    check(code, code == VK_ERROR_INCOMPATIBLE_DRIVER
                    ? "no Vulkan driver is installed; vkCreateInstance"
                    : "vkCreateInstance");
    api.instance = instance;
  }
#define TENON_LOAD(name) api.name = TENON_FIND(api.instance, name);
  TENON_VULKAN_FUNCTIONS(TENON_LOAD)
#undef TENON_LOAD
#undef TENON_FIND
#ifdef VK_KHR_cooperative_matrix
  api.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR =
      reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
          address_of(api.instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
#endif
}

}  // namespace tenon::vulkan
