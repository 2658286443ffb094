// What a vulkan device offers to programs that call Vulkan themselves.
#pragma once

#include <cstdint>

#include "tenon/plugin/abi.hpp"

namespace tenon {

/// Ask for it with `device.extension<IVulkan>()`. Its handles live until the process ends. A handle
/// to the device's memory is a `VkDeviceAddress`.
class IVulkan {
 public:
  static constexpr const char* interface_name = "tenon.vulkan";
  static constexpr std::uint32_t interface_version = 1;

  /// The `VkInstance`, the `VkPhysicalDevice` and the `VkDevice`.
  virtual void* instance() noexcept = 0;
  virtual void* physical_device() noexcept = 0;
  virtual void* device() noexcept = 0;

  /// The `VkBuffer` that holds a byte of the device's memory or of its pinned memory, and the
  /// byte's offset there. Null for any other address. Several tensors may share a buffer.
  virtual void* buffer_of(const void* memory, std::uint64_t* offset) noexcept = 0;

  /// Calls `record` at once, with a `VkCommandBuffer` for compute and transfer commands. They run
  /// in the order of the stream with that native handle. `record` must not call Tenon.
  virtual Status enqueue(void* stream, void (*record)(void* commands, void* context), void* context,
                         Message* message) noexcept = 0;

 protected:
  ~IVulkan() = default;
};

}  // namespace tenon
