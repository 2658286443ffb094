// The vulkan backend. It loads the loader, and so the drivers, only once a device is asked for.
#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "compute.hpp"
#include "driver.hpp"
#include "gpu/device.hpp"
#include "gpu/listed_backend.hpp"
#include "recorder.hpp"
#include "stream.hpp"
#include "tenon/plugin/vulkan.hpp"
#include "transfer.hpp"

namespace tenon::vulkan {
namespace {

DeviceProperties properties_of(const Hardware& hardware) {
  DeviceProperties properties;
  properties.kind = hardware.kind;
  properties.description = hardware.description.c_str();
  properties.instruction_set = hardware.version.c_str();
  for (const auto& [bytes, flags] :
       std::span(hardware.memory.memoryHeaps, hardware.memory.memoryHeapCount)) {
    if ((flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0) continue;
    properties.memory_bytes = std::max<std::uint64_t>(properties.memory_bytes, bytes);
  }
  properties.native_dtypes = hardware.has_64_bit_integers ? rules::low_bits(dtype_count) : 0;
  properties.compute_units = static_cast<std::int32_t>(hardware.compute_units);
  return properties;
}

/// A base class, so that it outlives the kernels of `gpu::Device`.
struct HardwareOwner {
  std::unique_ptr<const Hardware> owned;
};

class VulkanDevice final : HardwareOwner, public gpu::Device, IMemoryKinds, IVulkan {
 public:
  VulkanDevice(std::unique_ptr<const Hardware> hardware, IHost& host)
      : HardwareOwner{std::move(hardware)},
        gpu::Device("vulkan", properties_of(*owned), make_driver(*owned, host), host),
        compute_(*owned, kernels(), host) {
    offer_ops(compute_);
    offer<IStreams>(streams_);
    offer<IMemoryKinds>(*this);
    offer<IRecorder>(recorder_);
    offer<IIdentity>(identity_);
    offer<IVulkan>(*this);
  }

  IMemoryResource* memory() noexcept override { return &memory_; }
  ITransferOps* transfer() noexcept override { return &transfer_; }

 private:
  IMemoryResource* memory_of_kind(MemoryKind kind) noexcept override {
    if (kind == MemoryKind::device) return &memory_;
    return kind == MemoryKind::pinned ? &pinned_ : nullptr;
  }

  void* instance() noexcept override { return api.instance; }
  void* physical_device() noexcept override { return hardware_.physical; }
  void* device() noexcept override { return hardware_.device(); }

  void* buffer_of(const void* memory, std::uint64_t* offset) noexcept override {
    for (const Memory* const resource : {&memory_, &pinned_}) {
      if (const std::optional<Location> found = resource->find(memory)) {
        *offset = found->offset;
        return found->block->buffer.get();
      }
    }
    return nullptr;
  }

  Status enqueue(void* stream, void (*record)(void*, void*), void* context,
                 Message* message) noexcept override {
    return plugin::guard(message, [&] {
      streams_.find(stream)->add([&](Commands& commands) { record(commands.next(), context); });
      return Status::ok;
    });
  }

  const Hardware& hardware_ = *owned;
  Memory memory_{hardware_, Purpose::device};
  Memory pinned_{hardware_, Purpose::pinned};
  Memory arguments_{hardware_, Purpose::arguments};
  Streams streams_{hardware_, arguments_};
  Recorder recorder_{hardware_, arguments_};
  Transfer transfer_{kernels(), memory_, pinned_};
  Compute compute_;
  plugin::Identity identity_{hardware_.card_id};
};

std::vector<VkPhysicalDevice> start_drivers(IHost& host) {
  if (!disabled_feature().empty() && disabled_feature() != cooperative_matrix_feature) {
    host.log(LogLevel::warn, "TENON_VULKAN_DISABLE is ignored; its one name is cooperative_matrix");
  }
  std::vector<VkPhysicalDevice> devices;
  gpu::call_driver([&] { devices = list_devices(); });
  return devices;
}

using VulkanBackend = gpu::ListedBackend<VulkanDevice, Hardware, start_drivers>;

}  // namespace
}  // namespace tenon::vulkan

TENON_PLUGIN("vulkan", tenon::vulkan::VulkanBackend)
