// Memory, deleters and streams that are dropped while work is queued.
#include <limits>
#include <memory>
#include <thread>

#include "streams/rig.hpp"

namespace tenon::test {
namespace {

/// Ways in which a program may stack resources. Null is the device's own.
std::vector<ResourcePtr> resources_of(Device device) {
  const ResourcePtr backend = device.backend_resource();
  const auto cached = [](ResourcePtr upstream, std::uint64_t capacity) {
    return std::make_shared<CachingResource>(std::move(upstream), capacity);
  };
  return {
      nullptr,
      backend,
      std::make_shared<TrackingResource>(device.memory_resource()),
      std::make_shared<LimitResource>(backend, mib),
      cached(backend, mib),
      cached(backend, 0),
      cached(device.memory_resource(), 0),
      std::make_shared<TrackingResource>(cached(std::make_shared<TrackingResource>(backend), mib))};
}

/// Memory of the device's backend, wrapped with a deleter that frees it and calls `then`.
Tensor lent(const Rig& rig, const std::function<void()>& then) {
  Heap& heap = rig.backend.heap;
  const Deleter deleter = [&heap, then](void* handle) {
    heap.free(handle, 16);
    then();
  };
  return wrap(heap.allocate(16, 0), {4}, DType::i32, {.device = rig.device, .deleter = deleter});
}

}  // namespace

TEST_CASE("a held-back copy survives its dropped source, under any resource", "[lifetime][cases]") {
  const Rig rig;
  for (const ResourcePtr& resource : resources_of(rig.device)) {
    for (const bool was_idle : {false, true}) {
      Tensor source = full({64}, 1, DType::f32, rig.device, resource);
      if (was_idle) rig.device.synchronize();
      const Tensor result = empty({64}, DType::f32, rig.device);
      const Stream held = rig.held_stream();
      copy(source, result, held);
      source = {};
      const Tensor next =
          full({64}, std::numeric_limits<float>::quiet_NaN(), DType::f32, rig.device, resource);
      Stream::current(rig.device).synchronize();
      rig.resume(held);
      CHECK(value_of(result) == 1);
    }
  }
}

TEST_CASE("a freed block serves its own stream at once, and others when it is idle", "[lifetime]") {
  const Rig rig;
  const Stream held = rig.held_stream();
  void* block = nullptr;
  {
    const StreamScope scope(held);
    block = handle_of(rig.filled(1));
    CHECK(handle_of(rig.filled(2)) == block);
  }
  const Tensor other = rig.filled(3);
  CHECK(handle_of(other) != block);
  CHECK(rig.is_held(held));
  held.synchronize();
  CHECK(handle_of(rig.filled(4)) == block);
}

TEST_CASE("a busy block that is reused makes other streams wait for its old work", "[lifetime]") {
  const Rig rig;
  const Stream held = rig.held_stream();
  Tensor reused;
  {
    const StreamScope scope(held);
    void* const block = handle_of(rig.filled(1));
    reused = empty({4}, DType::i32, rig.device);
    REQUIRE(handle_of(reused) == block);
  }
  fill(reused, 2);
  Stream::current(rig.device).synchronize();
  held.synchronize();
  CHECK(value_of(reused) == 2);
}

TEST_CASE("a dropped host source lasts until its upload", "[lifetime]") {
  const Rig rig({.pinned = false});
  const Tensor remote = empty({4}, DType::i32, rig.device);
  const Stream held = rig.held_stream();
  copy_async(full({4}, 1), remote, held);
  const Tensor next = full({4}, 2);
  CHECK(rig.is_held(held));
  CHECK(value_of(remote) == 1);

  // Without a deleter, dropping the last handle is the only moment at which to wait.
  Ints values(4, 3);
  copy_async(wrap(values.data(), {4}, DType::i32), remote, rig.hold(held));
  values.assign(4, 4);
  CHECK(value_of(remote) == 3);
}

TEST_CASE("a deleter runs once, after all queued work, on a thread of the program", "[lifetime]") {
  const Rig rig({.workers = 2});
  std::vector<std::thread::id> runs;
  const Tensor result = rig.filled(0);
  const Stream writer = rig.held_stream();
  const Stream reader = rig.held_stream();
  {
    const Tensor tensor = lent(rig, [&] { runs.push_back(std::this_thread::get_id()); });
    fill(tensor, 5, writer);
    copy(tensor, result, reader);
  }
  CHECK((rig.is_held(writer) && rig.is_held(reader)));
  writer.synchronize();
  CHECK(runs.empty());
  reader.synchronize();
  CHECK(runs == std::vector{std::this_thread::get_id()});
  CHECK(value_of(result) == 5);
}

TEST_CASE("a deleter may use Tenon, and a long backlog of them needs no deep stack", "[lifetime]") {
  const Rig rig;
  const Stream first = rig.held_stream();
  const Stream second = rig.held_stream();
  const Tensor sink = rig.filled(0);
  int depth = 0;
  int deepest = 0;
  int runs = 0;
  for (int i = 0; i < 200; ++i) {
    auto inner = std::make_shared<Tensor>(lent(rig, [&] { ++runs; }));
    copy(*inner, sink.clone(), second);
    fill(lent(rig,
              [&, inner] {
                deepest = std::max(deepest, ++depth);
                *inner = {};
                --depth;
              }),
         1, first);
  }
  first.synchronize();
  CHECK((deepest == 1 && runs == 0));
  second.synchronize();
  CHECK(runs == 200);
}

TEST_CASE("the release of memory waits for a foreign kernel", "[lifetime]") {
  const Rig rig;
  for (const ResourcePtr& resource : resources_of(rig.device)) {
    const Stream mine = rig.held_stream();
    int seen = 0;
    {
      const Tensor tensor = full({4}, 1, DType::i32, rig.device, resource);
      rig.launch(mine, tensor.native(mine, Access::read).memory,
                 [&](const int* values) { seen = values[0]; });
    }
    CHECK(value_of(full({4}, 2, DType::i32, rig.device, resource)) == 2);
    mine.synchronize();
    CHECK(seen == 1);
  }
}

TEST_CASE("memory that only queued work holds is waited for when there is no other", "[lifetime]") {
  const Rig rig;
  rig.device.set_memory_limit(16 * mib);
  const Stream held = rig.held_stream();
  for (const bool on_two_streams : {false, true}) {
    {
      const Tensor first = empty({11 * mib}, DType::u8, rig.device);
      if (on_two_streams) fill(first.select(0, 0), 1);
      fill(first.select(0, 0), 2, rig.hold(held));
    }
    CHECK(value_of(full({11 * mib}, 3, DType::u8, rig.device).select(0, 0)) == 3);
  }
}

TEST_CASE("pinning 129.5 MiB reserves 130", "[lifetime][cases]") {
  const Rig rig;
  const Tensor tensor =
      empty({259 * mib / 2}, DType::u8, Device(), rig.device.memory_resource(MemoryKind::pinned));
  CHECK(rig.backend.heap.live_bytes(Block::pinned) == 130 * mib);
}

TEST_CASE("a borrowed stream is never touched after its last handle", "[lifetime]") {
  const Rig rig;
  NativeStream mine;
  const Tensor result = rig.filled(0);
  Tensor launched_on = rig.filled(0);
  Event event;
  {
    const Stream borrowed = rig.hold(Stream::borrow(rig.device, &mine));
    CHECK(borrowed.native_handle() == &mine);
    const StreamScope scope(borrowed);
    copy(rig.filled(7), result);
    event = borrowed.record();
    rig.launch(borrowed, launched_on.native(borrowed, Access::write).memory,
               [](int* values) { values[0] = 8; });
  }
  CHECK(rig.backend.scheduler.is_held(*mine.queue));
  mine.is_destroyed = true;
  CHECK(value_of(result) == 7);
  CHECK(value_of(launched_on.select(0, 0)) == 8);
  launched_on = {};
  event.wait();
}

TEST_CASE("a new stream is not mistaken for a dropped one that still has work", "[lifetime]") {
  const Rig rig;
  const Tensor tensor = rig.filled(0);
  for (int round = 1; round <= 100; ++round) {
    fill(tensor, -1, rig.held_stream());
    fill(tensor, round, Stream(rig.device));
    REQUIRE(value_of(tensor) == round);
  }
  CHECK(rig.backend.counts.live_events < 10);
}

TEST_CASE("a pipeline that the host never waits for keeps few events", "[lifetime]") {
  const Rig rig;
  const Tensor tensor = rig.filled(0);
  const Stream streams[] = {Stream(rig.device), Stream(rig.device)};
  Scheduler& scheduler = rig.backend.scheduler;
  for (int i = 0; i < 2000; ++i) {
    fill(tensor, i, streams[i % 2]);
    scheduler.wait(scheduler.end_of(queue_of(streams[i % 2])));  // Unknown to Tenon, it keeps up.
  }
  CHECK(rig.backend.counts.live_events < 200);
  CHECK(value_of(tensor) == 1999);
}

}  // namespace tenon::test
