// Memory traits, the tracking and limit adaptors, and resources of the user's own.
#include <bit>

#include "core/helpers.hpp"

namespace tenon::test {
namespace {

Tensor bytes_from(const ResourcePtr& resource, std::int64_t count) {
  return empty({count}, DType::u8, {}, resource);
}

using Counts = std::vector<std::uint64_t>;

/// Live, peak and total bytes, then the same for allocations.
Counts counts_of(const TrackingResource& tracker) {
  const AllocationStats stats = tracker.stats();
  return {stats.live_bytes, stats.peak_bytes, stats.total_bytes,
          stats.live_count, stats.peak_count, stats.total_count};
}

std::string live_in(const TrackingResource& tracker) {
  std::string text;
  for (const LiveAllocation& live : tracker.live()) {
    text += live.name + '=' + std::to_string(live.bytes) + ' ';
  }
  return text;
}

}  // namespace

TEST_CASE("the cpu reports ordinary host memory, and handles every dtype", "[resources]") {
  const MemoryTraits& traits = *Device().memory_resource()->traits();
  CHECK(traits.kind == MemoryKind::host);
  CHECK(std::string(traits.backend) == "cpu");
  CHECK((traits.host_accessible && traits.device_accessible && traits.cache_coherent));
  CHECK((traits.zero_copy && traits.atomics && traits.concurrent_access));
  CHECK_FALSE(traits.needs_host_sync);
  CHECK(traits.alignment == 64);
  CHECK(std::has_single_bit(traits.cache_line));
  CHECK(traits.latency == LatencyClass::low);
  for (const DType dtype : all_dtypes) CHECK(Device().handles_natively(dtype));
  CHECK_FALSE(Device().handles_natively(static_cast<DType>(64)));
}

TEST_CASE("a device's traits reach its tensors through the adaptors", "[resources]") {
  const auto tracker = std::make_shared<TrackingResource>(opaque(1).memory_resource());
  const Tensor tensor = empty({2}, DType::c128, opaque(1), tracker);
  const MemoryTraits& traits = tensor.memory_traits();
  CHECK(traits.kind == MemoryKind::device);
  CHECK(std::string(traits.backend) == "opaque");
  CHECK(traits.device_index == 1);
  CHECK((!traits.host_accessible && traits.needs_host_sync));
  CHECK_FALSE(opaque(1).handles_natively(DType::f32));
}

TEST_CASE("traits, and not the device, decide whether the host may touch memory", "[resources]") {
  MemoryTraits traits = host_memory_traits();
  traits.kind = MemoryKind::pinned;
  traits.backend = "opaque";
  traits.needs_host_sync = true;
  const Tensor pinned = empty({3}, DType::i32, opaque(), std::make_shared<HeapResource>(traits));
  copy(counting({3}, opaque()), pinned);
  CHECK(pinned.device() == opaque());
  CHECK(pinned.at<int>({2}) == 2);
}

TEST_CASE("a device refuses memory that it cannot use", "[resources]") {
  const auto heap = std::make_shared<HeapResource>();
  CHECK_REFUSED("cpu:0 cannot use device memory", bytes_from(opaque().memory_resource(), 1));
  CHECK_REFUSED("opaque:0 cannot use host memory", opaque().set_memory_resource(heap));
  CHECK_REFUSED("index 1", empty({1}, DType::u8, opaque(0), opaque(1).memory_resource()));
  MemoryTraits traits = host_memory_traits();
  traits.alignment = 48;
  CHECK_REFUSED("alignment", bytes_from(std::make_shared<HeapResource>(traits), 1));
  CHECK_REFUSED("upstream", TrackingResource(nullptr));
}

TEST_CASE("tracking counts the requested bytes, and names what is live", "[resources]") {
  const auto tracker = std::make_shared<TrackingResource>(Device().memory_resource());
  const Tensor weights = bytes_from(tracker, 1001);
  weights.set_name("draft");
  weights.set_name("weights");
  Tensor bias = bytes_from(tracker, 30);
  bias.set_name("bias");
  bytes_from(tracker, 500);
  bytes_from(tracker, 0);
  const Tensor unnamed = bytes_from(tracker, 200);
  CHECK(counts_of(*tracker) == Counts{1231, 1531, 1731, 3, 3, 4});

  Tensor part = bias.slice(0, 0, 1);
  part.set_name("part");
  bias = {};
  CHECK(live_in(*tracker) == "weights=1001 =200 bias=30 ");
  part = {};
  CHECK(live_in(*tracker) == "weights=1001 =200 ");
  CHECK(counts_of(*tracker) == Counts{1201, 1531, 1731, 2, 3, 4});
}

TEST_CASE("tracking logs in readable units, if it is asked to", "[resources]") {
  const CapturedLog log;
  const ResourcePtr upstream = Device().memory_resource();
  bytes_from(std::make_shared<TrackingResource>(upstream), 1536);
  CHECK(log.lines.empty());
  bytes_from(std::make_shared<TrackingResource>(upstream, TrackingOptions{.log = true}), 1536)
      .set_name("two\nlines");
  REQUIRE(log.lines.size() == 2);
  CHECK_THAT(log.lines[0], contains("allocated 1.5 KiB"));
  CHECK_THAT(log.lines[1], contains(R"(freed 1.5 KiB of "two\nlines")"));
}

TEST_CASE("a limit holds to the byte, and a refusal costs nothing", "[resources]") {
  const auto heap = std::make_shared<HeapResource>();
  const auto limit = std::make_shared<LimitResource>(heap, 1000);
  const auto tracker = std::make_shared<TrackingResource>(limit);
  Tensor first = bytes_from(tracker, 600);
  CHECK_OUT_OF_MEMORY("limit of 1000 B", bytes_from(tracker, 401));
  CHECK_OUT_OF_MEMORY("limit", bytes_from(tracker, int64_max));
  const Tensor second = bytes_from(tracker, 400);
  CHECK(limit->used_bytes() == 1000);

  limit->set_limit(500);
  CHECK_OUT_OF_MEMORY("limit of 500 B", bytes_from(tracker, 1));
  first = {};
  heap->capacity = 400;
  CHECK_OUT_OF_MEMORY("the heap is full", bytes_from(tracker, 100));
  CHECK(limit->used_bytes() == 400);
  CHECK(counts_of(*tracker) == Counts{400, 1000, 1000, 1, 2, 2});
}

TEST_CASE("a device's resource serves later tensors, until it is reset", "[resources]") {
  const FreshMemory fresh;
  const Tensor before = counting({4});
  const auto heap = std::make_shared<HeapResource>();
  Device().set_memory_resource(heap);
  CHECK(Device().memory_resource() == heap);
  const Tensor converted = before.to(DType::f64);
  CHECK(heap->live_bytes == 32);

  const auto other = std::make_shared<HeapResource>();
  const Tensor own = full({3}, 1, DType::i16, {}, other);
  CHECK(other->live_bytes == 6);

  Device().set_memory_resource(nullptr);
  const Tensor after = converted.clone();
  CHECK(heap->allocations == 1);
  CHECK(ints(after) == Ints{0, 1, 2, 3});
}

TEST_CASE("a tensor keeps its resource alive, and no longer", "[resources]") {
  auto heap = std::make_shared<HeapResource>();
  const std::weak_ptr<HeapResource> watcher = heap;
  Tensor view = zeros({8}, DType::i32, {}, std::make_shared<CachingResource>(heap, mib)).flip({0});
  heap.reset();
  CHECK_FALSE(watcher.expired());
  CHECK(ints(view) == Ints(8, 0));
  view = {};
  CHECK(watcher.expired());
}

TEST_CASE("a device's resource may change while threads allocate", "[resources]") {
  const FreshMemory fresh;
  const auto heap = std::make_shared<HeapResource>();
  const auto tracker = std::make_shared<TrackingResource>(heap);
  on_threads(4, [&](int thread) {
    for (int round = 0; round < 2000; ++round) {
      if (thread == 0) Device().set_memory_resource(round % 2 == 0 ? tracker : nullptr);
      empty({round + 1}).set_name("temporary");
    }
  });
  CHECK(tracker->stats().total_count >= 1000);
  CHECK(tracker->stats().total_count == static_cast<std::uint64_t>(heap->allocations));
  CHECK(tracker->stats().live_count == 0);
  CHECK(heap->live_bytes == 0);
}

}  // namespace tenon::test
