// The caching resource, alone and as each device's default.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <thread>

#include "core/helpers.hpp"
#include "support/random.hpp"

namespace tenon::test {
namespace {

struct Cache {
  explicit Cache(std::uint64_t capacity)
      : resource(std::make_shared<CachingResource>(heap, capacity)) {}

  Tensor bytes(std::int64_t count) const { return empty({count}, DType::u8, {}, resource); }

  std::shared_ptr<HeapResource> heap = std::make_shared<HeapResource>();
  std::shared_ptr<CachingResource> resource;
};

Tensor bytes_on(Device device, std::int64_t count) { return empty({count}, DType::u8, device); }

std::int64_t draw_size(Random& random, int max_bits) {
  const std::int64_t power = std::int64_t{1} << random.between(1, max_bits);
  return random.one_in(2) ? power + random.between(-1, 1) : random.between(1, power);
}

std::int64_t resident_pages(std::span<std::byte> memory) {
  std::vector<unsigned char> pages(memory.size() / getpagesize());
  REQUIRE(mincore(memory.data(), memory.size(), pages.data()) == 0);
  return std::count_if(pages.begin(), pages.end(), [](unsigned char page) { return page % 2; });
}

}  // namespace

TEST_CASE("rounding adds at most 12.5% above 1 MiB, and under 2 MiB", "[cache]") {
  Random random(1);
  for (int trial = 0; trial < 20'000; ++trial) {
    const std::uint64_t bytes = draw_size(random, 62);
    const std::uint64_t block = CachingResource::block_bytes(bytes);
    const std::uint64_t limit = bytes > mib ? std::min<std::uint64_t>(bytes / 8, 2 * mib - 1) : mib;
    if (block < bytes || block - bytes > limit) FAIL(bytes << " bytes reserve " << block);
  }
  CHECK(CachingResource::block_bytes(unlimited) == unlimited);
}

TEST_CASE("129.5 MiB reserves 130", "[cache]") {
  const FreshMemory fresh;
  const Tensor tensor = bytes_on({}, 129 * mib + mib / 2);
  CHECK(Device().memory_usage().reserved_bytes == 130 * mib);
}

TEST_CASE("a freed block is used again, at every size", "[cache]") {
  const Cache cache(64 * mib);
  int sizes = 0;
  for (std::int64_t size = 100; size < 9 * mib; size *= 3, ++sizes) {
    const void* const first = cache.bytes(size).bytes().data();
    CHECK(cache.bytes(size).bytes().data() == first);
    CHECK(cache.bytes(size - 1).bytes().data() == first);
  }
  CHECK(cache.heap->allocations == sizes);
  CHECK(cache.resource->cached_bytes() == cache.heap->live_bytes);
  cache.resource->release_cached();
  CHECK(cache.resource->cached_bytes() == 0);
  CHECK(cache.heap->live_bytes == 0);
}

TEST_CASE("the cache stays within its capacity, and returns all of it", "[cache]") {
  for (const std::uint64_t capacity : {std::int64_t{0}, 10 * kib, 2 * mib}) {
    Cache cache(capacity);
    Random random(2);
    std::vector<Tensor> held(16);
    std::uint64_t max_cached = 0;
    for (int round = 0; round < 2000; ++round) {
      held[random.below(held.size())] = cache.bytes(draw_size(random, 19));
      max_cached = std::max(max_cached, cache.resource->cached_bytes());
    }
    held.clear();
    CHECK(max_cached <= capacity);
    CHECK(max_cached >= capacity / 2);
    CHECK(cache.heap->live_bytes == cache.resource->cached_bytes());
    cache.resource.reset();
    CHECK(cache.heap->live_bytes == 0);
  }
}

TEST_CASE("a full cache makes room for the sizes now in use", "[cache]") {
  const Cache cache(8 * mib);
  for (const std::int64_t old_size : {mib, 2 * mib, 3 * mib}) cache.bytes(old_size);
  for (int round = 0; round < 5; ++round) cache.bytes(4 * mib);
  CHECK(cache.heap->allocations == 4);

  cache.bytes(9 * mib);  // Too large to keep, and no reason to drop the rest.
  cache.bytes(4 * mib);
  CHECK(cache.heap->allocations == 5);

  cache.resource->set_capacity(mib);
  CHECK(cache.heap->live_bytes == 0);
  cache.bytes(4 * mib);
  CHECK(cache.heap->live_bytes == 0);
}

TEST_CASE("for any sizes, a cache that follows use reserves twice the peak and 64 MiB", "[cache]") {
  for (const int max_bits : {18, 24, 28}) {
    const auto limit = std::make_shared<LimitResource>(Device().backend_resource(), unlimited);
    const auto cache =
        std::make_shared<CachingResource>(limit, unlimited, CachingOptions{.follows_use = true});
    const auto tracker = std::make_shared<TrackingResource>(cache);
    Random random(max_bits);
    std::vector<Tensor> held(3);
    for (int round = 0; round < 300; ++round) {
      Tensor& slot = held[random.below(held.size())];
      slot = Tensor();
      slot = empty({random.between(1, 1 << max_bits)}, DType::u8, {}, tracker);
      REQUIRE(limit->used_bytes() <= 2 * tracker->stats().peak_bytes + 64 * mib);
    }
    held.clear();
    cache->release_cached();
    CHECK(limit->used_bytes() == 0);
  }
}

TEST_CASE("a device's cache follows use", "[cache]") {
  const FreshMemory fresh;
  for (std::int64_t size = 2; size <= 64; size += 2) bytes_on({}, size * mib);
  CHECK(Device().memory_usage().reserved_bytes <= (2 * 64 + 64) * mib);
}

TEST_CASE("a loop over large sizes comes to need no new memory, though not all fit", "[cache]") {
  const auto tracker = std::make_shared<TrackingResource>(Device().backend_resource());
  const auto cache =
      std::make_shared<CachingResource>(tracker, unlimited, CachingOptions{.follows_use = true});
  const auto loop = [&] {
    for (const std::int64_t size : {100, 110, 120, 90, 30}) {
      static_cast<void>(empty({size * mib}, DType::u8, {}, cache));
    }
    return tracker->stats().total_count;
  };
  loop();
  const std::uint64_t allocations = loop();
  CHECK(loop() == allocations);

  cache->set_capacity(unlimited);
  loop();
  CHECK(cache->cached_bytes() == 450 * mib);
}

TEST_CASE("a failed allocation releases the cache and tries again", "[cache]") {
  const Cache cache(64 * mib);
  cache.heap->capacity = 4 * mib;
  cache.bytes(3 * mib);
  cache.bytes(kib);
  const Tensor all = cache.bytes(4 * mib);
  CHECK(cache.resource->cached_bytes() == 0);
  CHECK_OUT_OF_MEMORY("the heap is full", cache.bytes(1));
}

TEST_CASE("every device caches by default, until the cache is released", "[cache]") {
  for (const Device device : {Device(), opaque()}) {
    const FreshMemory fresh(device);
    const Tensor held = bytes_on(device, mib);
    for (int round = 0; round < 3; ++round) bytes_on(device, 2 * mib);
    CHECK(device.memory_usage().reserved_bytes == 3 * mib);
    CHECK(device.memory_usage().cached_bytes == 2 * mib);
    release_cached();
    CHECK(device.memory_usage().reserved_bytes == mib);
    CHECK(device.memory_usage().cached_bytes == 0);
  }
}

TEST_CASE("a device's cache can be turned off", "[cache]") {
  opaque(1).set_cache_capacity(0);
  bytes_on(opaque(1), kib);
  CHECK(opaque(1).memory_usage().reserved_bytes == 0);
  opaque(1).set_cache_capacity(64 * mib);
  bytes_on(opaque(1), kib);
  CHECK(opaque(1).memory_usage().cached_bytes == kib);
}

TEST_CASE("small blocks do not keep a large one from fitting under a limit", "[cache]") {
  for (const Device device : {Device(), opaque()}) {
    const FreshMemory fresh(device);
    device.set_memory_limit(16 * mib);
    bytes_on(device, 11 * mib);
    std::vector<Tensor> small(30);
    for (Tensor& block : small) block = bytes_on(device, 16 * kib);
    bytes_on(device, 11 * mib);
    const Tensor other_size = bytes_on(device, 13 * mib);
    CHECK(device.memory_usage().reserved_bytes <= 16 * mib);
    CHECK_OUT_OF_MEMORY("limit of 16 MiB", bytes_on(device, 3 * mib));
  }
}

TEST_CASE("lowering a limit releases what is cached above it", "[cache]") {
  const FreshMemory fresh;
  bytes_on({}, 8 * mib);
  Device().set_memory_limit(4 * mib);
  CHECK_OUT_OF_MEMORY("limit of 4 MiB", bytes_on({}, 8 * mib));
}

TEST_CASE("a real out-of-memory error names the tensor, and the next one works", "[cache]") {
  for (const Device device : {Device(), opaque()}) {
    const FreshMemory fresh(device);
    CHECK_OUT_OF_MEMORY("f16[1073741824, 536870912]",
                        empty({1 << 30, 1 << 29}, DType::f16, device));
    CHECK_OUT_OF_MEMORY(device.name().c_str(), zeros({int64_max}, DType::u8, device));
    CHECK(device.memory_usage().reserved_bytes == 0);
    CHECK(ints(counting({3}, device)) == Ints{0, 1, 2});
  }
}

TEST_CASE("large zeros on the host take fresh pages, and touch none", "[cache]") {
  const FreshMemory fresh;
  static_cast<void>(full({32 * mib}, 1, DType::u8));
  const Tensor cleared = zeros({32 * mib}, DType::u8);
  CHECK(resident_pages(cleared.mutable_bytes()) == 0);
  CHECK(cleared.at<std::uint8_t>({-1}) == 0);
  CHECK(Device().memory_usage().reserved_bytes == 32 * mib);
}

TEST_CASE("blocks that one thread frees serve another that only allocates", "[cache]") {
  const Cache cache(16 * mib);
  std::vector<Tensor> batch(100);
  for (int round = 0; round < 50; ++round) {
    on_threads(1, [&](int /*thread*/) {
      for (Tensor& block : batch) block = cache.bytes(4 * kib);
    });
    for (Tensor& block : batch) block = {};
  }
  CHECK(cache.heap->allocations <= 200);
}

TEST_CASE("another thread can count and release the small blocks that this one frees", "[cache]") {
  const Cache cache(1024 * mib);
  const auto free_each_size = [&] {
    for (std::int64_t size = 1; size < 16 * kib; size += 1 + size / 8) (void)cache.bytes(size);
  };
  std::atomic<bool> is_done{false};
  std::thread releaser([&] {
    while (!is_done) cache.resource->release_cached();
  });
  for (int round = 0; round < 200; ++round) free_each_size();
  is_done = true;
  releaser.join();
  free_each_size();
  const std::uint64_t held = cache.heap->live_bytes;
  std::uint64_t counted = 0;
  on_threads(1, [&](int /*thread*/) {
    counted = cache.resource->cached_bytes();
    cache.resource->release_cached();
  });
  CHECK(held > 16 * kib);
  CHECK(counted == held);
  CHECK(cache.heap->live_bytes == 0);
}

TEST_CASE("threads never hold the same block at once", "[cache]") {
  const Cache cache(4 * mib);
  std::mutex mutex;
  std::vector<Tensor> exchange(32);
  std::atomic<int> damaged{0};
  on_threads(6, [&](int thread) {
    Random random(thread);
    for (int round = 0; round < 1500; ++round) {
      Tensor block = cache.bytes(draw_size(random, random.one_in(16) ? 20 : 12));
      const auto mark = static_cast<std::uint8_t>(random.bits());
      fill(block, mark);
      if (random.one_in(200)) cache.resource->release_cached();
      const std::span<std::uint8_t> bytes = block.span<std::uint8_t>();
      damaged += bytes.front() != mark || bytes.back() != mark;
      const std::lock_guard guard(mutex);
      for (const Tensor& other : exchange) {
        damaged += other.defined() && other.bytes().data() == block.bytes().data();
      }
      std::swap(block, exchange[random.below(exchange.size())]);
    }
  });
  exchange.clear();
  CHECK(damaged == 0);
  CHECK(cache.resource->cached_bytes() <= 4 * mib);
  CHECK(cache.resource->cached_bytes() == cache.heap->live_bytes);
}

}  // namespace tenon::test
