// One allocation of the driver's, with a buffer that covers it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hardware.hpp"

namespace tenon::vulkan {

/// What memory is for, which decides its type. All that the host maps is coherent: Vulkan promises
/// such a type for every buffer.
enum class Purpose { device, pinned, arguments };

struct Block {
  /// Throws `OutOfMemory` if no type that suits has room.
  Block(const Hardware& hardware, Purpose purpose, std::uint64_t bytes);

  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  VkDeviceAddress address = 0;
  std::byte* host = nullptr;  ///< Null unless it is mapped.
  bool is_cached = false;     ///< Otherwise the host reads it very slowly.
};

}  // namespace tenon::vulkan
