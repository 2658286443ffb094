// Tenon inside a program that calls Vulkan itself, and what that shows of memory and batches.
#include <vulkan/vulkan_core.h>

#include <functional>
#include <map>
#include <set>
#include <tenon/ops.hpp>
#include <tenon/plugin/errors.hpp>
#include <tenon/plugin/vulkan.hpp>
#include <tenon/tenon.hpp>

#include "gpu/tested_backend.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"

namespace tenon::test {

const char* const tested_backend = "vulkan";

namespace {

Device tested() { return device("vulkan"); }
IVulkan& vulkan() { return *tested().extension<IVulkan>(); }

struct Place {
  explicit Place(const void* memory)
      : buffer(static_cast<VkBuffer>(vulkan().buffer_of(memory, &offset))) {}

  std::uint64_t offset;
  VkBuffer buffer;
};

Status enqueue(void* stream, std::function<void(VkCommandBuffer)> record) {
  const auto call = [](void* commands, void* function) {
    (*static_cast<decltype(record)*>(function))(static_cast<VkCommandBuffer>(commands));
  };
  return vulkan().enqueue(stream, call, &record, plugin::Reply().message());
}

/// Has the program fill `tensor` so many times, with no barrier of its own.
void fill_natively(const Tensor& tensor, const Stream& stream, std::uint32_t value, int times) {
  const Place place(tensor.native(stream, Access::write).memory);
  const std::uint64_t bytes = tensor.storage_bytes();
  const auto record = [&](VkCommandBuffer commands) {
    for (int i = 0; i < times; ++i)
      vkCmdFillBuffer(commands, place.buffer, place.offset, bytes, value);
  };
  REQUIRE(enqueue(stream.native_handle(), record) == Status::ok);
}

}  // namespace

TEST_CASE("a program's commands run in the order of their stream") {
  const Stream stream(tested());
  const Tensor tensor = full({1000}, 1, DType::i32, tested());
  const Tensor before = tensor + 1;
  fill_natively(tensor, stream, 7, 1);
  CHECK((before + tensor).to_vector<int>() == std::vector(1000, 9));
}

// CTest expects the error, which shows that the other tests run under those checks.
TEST_CASE("the validation layer sees two writes with no barrier", "[.hazard]") {
  fill_natively(empty({1000}, DType::i32, tested()), Stream(tested()), 7, 2);
}

TEST_CASE("foreign streams and memory are refused") {
  alignas(16) int foreign[4] = {};
  CHECK(enqueue(foreign, {}) == Status::invalid_argument);
  CHECK_THROWS_AS(Stream::borrow(tested(), foreign), std::invalid_argument);
  CHECK(Place(foreign).buffer == nullptr);
  CHECK_THROWS_WITH(wrap(foreign, {4}, DType::i32, {.device = tested()}).to_vector<int>(),
                    contains("not allocated by this device"));
}

TEST_CASE("small allocations share buffers, never overlap, and leave no gaps when freed") {
  IMemoryResource& memory = *tested().as_interface().memory();
  Random random(1);
  std::map<char*, std::uint64_t> live;
  std::set<VkBuffer> buffers;
  const auto allocate = [&](std::uint64_t bytes) {
    const AllocationRequest request{.bytes = bytes};
    Allocation allocation;
    REQUIRE(memory.allocate(&request, &allocation, plugin::Reply().message()) == Status::ok);
    const auto [added, is_new] = live.emplace(static_cast<char*>(allocation.handle), bytes);
    const auto next = std::next(added);
    REQUIRE((is_new && (next == live.end() || added->first + bytes <= next->first)));
    if (added != live.begin())
      REQUIRE(std::prev(added)->first + std::prev(added)->second <= added->first);
    buffers.insert(Place(allocation.handle).buffer);
  };
  const auto free = [&](auto each) {
    memory.deallocate(each->first, each->second, nullptr);
    CHECK(Place(each->first).buffer == nullptr);
    live.erase(each);
  };
  // 500 MiB pass through, in ever larger pieces that fit only where smaller ones have merged.
  for (int step = 1; step <= 5000; ++step) {
    allocate(random.between(1, 80 * step));
    if (live.size() > 100) free(std::next(live.begin(), random.between(0, 100)));
  }
  CHECK(buffers.size() <= 3);
  while (!live.empty()) free(live.begin());
}

TEST_CASE("thousands of launches keep their order and their arguments, also when replayed") {
  const Tensor total = zeros({4}, DType::i32, tested());
  const auto add_all = [&] {
    for (int i = 1; i <= 1000; ++i)
      fuse(
          {.out = total}, [i](const Value& x) { return i - x; }, total);
  };
  add_all();
  const Recording recording = record(tested(), add_all);
  for (int i = 0; i < 2; ++i) recording.replay();
  CHECK(total.to_vector<int>() == std::vector(4, 1500));
}

}  // namespace tenon::test
