// A device's memory, and what it says about it.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <list>

#include "conformance/device_under_test.hpp"
#include "conformance/direct.hpp"
#include "conformance/report.hpp"
#include "support/catch.hpp"
#include "tenon/create.hpp"
#include "tenon/plugin/errors.hpp"
#include "tenon/text.hpp"

namespace tenon::test {
namespace {

constexpr std::uint64_t mib = 1 << 20;

/// The device's own first.
std::vector<IMemoryResource*> resources_of(Device device) {
  std::vector<IMemoryResource*> resources{device.as_interface().memory()};
  for (const MemoryKind kind : {MemoryKind::pinned, MemoryKind::managed}) {
    if (IMemoryResource* const resource = memory_of_kind(device, kind)) {
      REQUIRE(name_of(resource->traits()->kind) == name_of(kind));
      resources.push_back(resource);
    }
  }
  return resources;
}

void check_traits(const MemoryTraits& traits, Device device) {
  INFO(name_of(traits.kind) << " memory");
  CHECK(traits.struct_size == sizeof traits);
  CHECK(traits.backend == device.backend());
  CHECK(traits.device_index == device.index());
  CHECK(std::has_single_bit(traits.alignment));
  CHECK(std::has_single_bit(traits.cache_line));
  if (traits.kind != MemoryKind::device || traits.zero_copy) CHECK(traits.host_accessible);
}

/// Lifts the limit when the test case ends.
struct MemoryLimit {
  MemoryLimit(Device limited, std::uint64_t bytes) : device(limited) {
    device.synchronize();
    device.release_cached();
    device.set_memory_limit(bytes);
  }
  ~MemoryLimit() { device.set_memory_limit(std::numeric_limits<std::uint64_t>::max()); }

  Device device;
};

}  // namespace

TEST_CASE("properties and traits are complete, and agree", "[memory]") {
  const Device device = device_under_test();
  const DeviceProperties& properties = device.properties();
  CHECK(properties.struct_size == sizeof properties);
  CHECK((properties.description != nullptr && properties.instruction_set != nullptr));
  CHECK(properties.native_dtypes >> dtype_count == 0);
  CHECK(device.as_interface().memory()->traits()->device_accessible);
  for (IMemoryResource* resource : resources_of(device)) check_traits(*resource->traits(), device);
}

TEST_CASE("an unknown extension, or version of one, is absent", "[memory]") {
  IDevice& device = device_under_test().as_interface();
  CHECK(device.extension("tenon.no_such_interface", 1) == nullptr);
  CHECK(device.extension(IStreams::interface_name, 1000) == nullptr);
  CHECK(device.extension(IMemoryKinds::interface_name, 1000) == nullptr);
}

TEST_CASE("live allocations are aligned, and each keeps its own bytes", "[memory]") {
  const Device device = device_under_test();
  for (IMemoryResource* resource : resources_of(device)) {
    const MemoryTraits& traits = *resource->traits();
    INFO(name_of(traits.kind) << " memory");
    std::list<DirectMemory> blocks;
    DirectStream stream(device);
    for (const std::uint64_t size : {1, 2, 3, 63, 64, 65, 255, 256, 257, 4097, 65'537, 2'100'001}) {
      const DirectMemory& block = blocks.emplace_back(*resource, size);
      resource->label(block.allocation.handle, "a block");
      if (traits.host_accessible || traits.handles_are_addresses) {
        REQUIRE(reinterpret_cast<std::uintptr_t>(block.allocation.handle) % traits.alignment == 0);
      }
      const Bytes bytes = random_bytes(size, size);
      if (traits.host_accessible) {
        std::copy(bytes.begin(), bytes.end(), block.on_host().begin());
      } else {
        stream.write(bytes, block);
      }
    }
    for (const DirectMemory& block : blocks) {
      const Bytes expected = random_bytes(block.bytes, block.bytes);
      if (traits.host_accessible) require_bytes(block.on_host(), expected, "as the host reads it");
      if (traits.device_accessible) require_bytes(stream.read(block), expected, "as downloaded");
    }
  }
  SUCCEED();
}

TEST_CASE("memory that is said to be zeroed is, also after use", "[memory]") {
  const Device device = device_under_test();
  IMemoryResource& resource = *device.as_interface().memory();
  const std::uint64_t always_from = resource.traits()->zeroed_from_bytes;
  for (const std::uint64_t size : {std::uint64_t{100}, mib / 8, std::max(always_from, 3 * mib)}) {
    for (const bool prefer_zeroed : {true, false, true}) {
      const DirectMemory block(resource, size, prefer_zeroed);
      DirectStream stream(device);
      if (always_from != 0 && size >= always_from && prefer_zeroed) CHECK(block.allocation.zeroed);
      if (block.allocation.zeroed) require_bytes(stream.read(block), Bytes(size), "a fresh block");
      stream.write(Bytes(size, 0xFF), block);
    }
  }
  SUCCEED();
}

TEST_CASE("an impossible allocation is out of memory, and the next works", "[memory][errors]") {
  const Device device = device_under_test();
  for (IMemoryResource* resource : resources_of(device)) {
    for (const std::uint64_t size : {std::uint64_t{1} << 60, ~std::uint64_t{0} - 7}) {
      const AllocationRequest request{.bytes = size};
      Allocation allocation;
      plugin::Reply reply;
      const Status status = resource->allocate(&request, &allocation, reply.message());
      INFO(size << " bytes of " << name_of(resource->traits()->kind) << ": " << reply.text());
      REQUIRE(status == Status::out_of_memory);
      REQUIRE(reply.message()->text[0] != '\0');
    }
    const DirectMemory small(*resource, 100);
  }
  CHECK_THROWS_AS(empty({std::int64_t{1} << 60}, DType::u8, device), std::bad_alloc);
  CHECK(full({2}, 7, DType::i32, device).to_vector<int>() == std::vector{7, 7});
}

TEST_CASE("small blocks do not keep a large one from fitting under a limit", "[memory][cases]") {
  const MemoryLimit limit(device_under_test(), 16 * mib);
  static_cast<void>(full({11 * mib}, 1, DType::u8, limit.device));
  std::vector<Tensor> kept(30);
  for (Tensor& block : kept) block = full({16 << 10}, 2, DType::u8, limit.device);
  const Tensor large = full({11 * mib}, 3, DType::u8, limit.device);
  CHECK_THROWS_AS(empty({11 * mib}, DType::u8, limit.device), std::bad_alloc);
  CHECK(large.select(0, -1).to_vector<int>() == std::vector{3});
  CHECK(kept.front().select(0, -1).to_vector<int>() == std::vector{2});
}

}  // namespace tenon::test
