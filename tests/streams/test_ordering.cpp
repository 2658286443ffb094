// Which stream work goes to, and what waits for what.
#include <algorithm>
#include <thread>

#include "streams/rig.hpp"

namespace tenon::test {
namespace {

/// How many pieces of work `stream` has been given.
std::uint64_t queued_on(const Rig& rig, const Stream& stream) {
  return rig.backend.scheduler.end_of(queue_of(stream)).position;
}

}  // namespace

TEST_CASE("work goes to the stream passed, else the scoped one, else the default", "[ordering]") {
  const Rig rig;
  const Stream usual = Stream::default_of(rig.device);
  const Stream outer(rig.device);
  const Stream inner(rig.device);
  const auto stream_of_fill = [&](const Stream& passed) {
    const Tensor tensor = empty({4}, DType::i32, rig.device);
    const std::vector<Stream> all{usual, outer, inner};
    std::vector<std::uint64_t> before(all.size());
    for (std::size_t i = 0; i < all.size(); ++i) before[i] = queued_on(rig, all[i]);
    fill(tensor, 1, passed);
    Ints used;
    for (int i = 0; i < std::ssize(all); ++i) {
      if (queued_on(rig, all[i]) != before[i]) used.push_back(i);
    }
    rig.device.synchronize();
    return used;
  };
  {
    const StreamScope scope(outer);
    CHECK(stream_of_fill({}) == Ints{1});
    CHECK(stream_of_fill(inner) == Ints{2});
    {
      const StreamScope nested(inner);
      const StreamScope of_another_device{Stream(rig.peer)};
      CHECK(stream_of_fill({}) == Ints{2});
    }
    CHECK(stream_of_fill({}) == Ints{1});
    Ints elsewhere;
    std::thread([&] { elsewhere = stream_of_fill({}); }).join();
    CHECK(elsewhere == Ints{0});
  }
  CHECK(stream_of_fill({}) == Ints{0});
}

TEST_CASE("a stream that cannot serve is refused", "[ordering]") {
  const Rig rig;
  const Tensor tensor = rig.filled(1);
  const Stream foreign(rig.peer);
  CHECK_ERROR("holds neither", copy(tensor, rig.filled(0), foreign));
  CHECK_ERROR("invalid_argument: native", tensor.native(foreign, Access::read));
  CHECK_ERROR("undefined", Stream().synchronize());
  CHECK_ERROR("null", Stream::borrow(rig.device, nullptr));
  NativeStream native;
  CHECK_ERROR("cpu:0 has no streams", Stream::borrow(Device(), &native));
}

TEST_CASE("the host reads 7 after a held-back fill, never old data", "[ordering][cases]") {
  const Rig rig;
  const Tensor tensor = rig.filled(1);
  const Stream held = rig.held_stream();
  fill(tensor, 7, held);
  CHECK(rig.is_held(held));
  CHECK(value_of(tensor) == 7);
}

TEST_CASE("an upload has read its source when it returns, at any size", "[ordering][cases]") {
  for (const Features& features : {Features{}, Features{.pinned = false}, bytes_only}) {
    const Rig rig(features);
    for (const std::int64_t count : {4, 100'000, 3'500'000}) {
      for (const Tensor& source : {full({count}, 1), rig.pinned(1, count)}) {
        int* const held_pointer = source.data<int>();
        const Tensor uploaded = source.to(rig.device);
        held_pointer[count - 1] = -1;
        CHECK(value_of(uploaded.select(0, -1)) == 1);
      }
    }
  }
}

TEST_CASE("a small upload does not wait for its stream", "[ordering]") {
  const Rig rig;
  const Stream held = rig.held_stream();
  const StreamScope scope(held);
  const Tensor tensor = full({4}, 3).to(rig.device);
  CHECK(rig.is_held(held));
  CHECK(value_of(tensor) == 3);
}

TEST_CASE("work within a device on one stream costs no event and no wait", "[ordering]") {
  const Rig rig;
  Tensor tensor = rig.filled(2);
  for (int i = 0; i < 50; ++i) tensor = tensor.to(DType::f16).flip({0}).to(DType::i32);
  CHECK(rig.backend.counts.host_waits == 0);
  CHECK(rig.calls(Call::allocate) <= 3);
  CHECK(value_of(tensor) == 2);
  CHECK(rig.calls(Call::record) == 0);
  CHECK(rig.calls(Call::wait) == 0);
}

TEST_CASE("a use on another stream or device waits there, not on the host", "[ordering]") {
  for (const bool on_peer : {false, true}) {
    const Rig rig;
    const Tensor shared = rig.filled(1);
    const Stream other(on_peer ? rig.peer : rig.device);
    const Tensor result = empty({4}, DType::i32, other.device());
    const Stream held = rig.held_stream();

    fill(shared, 2, held);
    copy(shared, result, other);
    CHECK(rig.is_held(held));
    CHECK(value_of(result) == 2);

    // A write waits for a read, and for a write.
    copy(shared, result, rig.hold(other));
    fill(shared, 3, held);
    CHECK(rig.is_held(other));
    CHECK(value_of(shared) == 3);
    CHECK(value_of(result) == 2);
    fill(shared, 4, rig.hold(held));
    fill(shared, 5);
    rig.device.synchronize();
    CHECK(value_of(shared) == 5);
  }
}

TEST_CASE("reads do not wait for each other, and one event serves many uses", "[ordering]") {
  const Rig rig;
  const Tensor first = rig.filled(1);
  const Tensor second = rig.filled(2);
  const Stream held = rig.held_stream();
  const StreamScope scope(held);
  const std::vector<Tensor> copies{first.clone(), second.clone(), first.clone()};
  CHECK(rig.calls(Call::record) == 1);
  CHECK(rig.calls(Call::wait) == 1);

  const StreamScope elsewhere{Stream(rig.device)};
  CHECK(value_of(first) == 1);
  CHECK(rig.is_held(held));
}

TEST_CASE("the host waits where a stream cannot", "[ordering]") {
  const Rig rig({.peers = false});
  const Rig stranger;
  for (const Device reader : {rig.device, rig.peer, stranger.device}) {
    // Pinned memory is the one thing that all of them reach.
    const Tensor shared = rig.pinned(0);
    const Tensor result = empty({4}, DType::i32, reader);
    const Tensor source = rig.filled(6);
    rig.device.synchronize();
    copy_async(source, shared, rig.held_stream());
    if (reader == rig.device) rig.backend.inject({Call::wait, Status::declined});
    copy_async(shared, result);
    CHECK(value_of(result) == 6);
  }
}

TEST_CASE("a stream waits for an event that it is given", "[ordering]") {
  const Rig rig;
  const Tensor tensor = rig.filled(0);
  const Stream held = rig.held_stream();
  fill(tensor, 1, held);
  const Stream follower(rig.device);
  follower.wait(held.record());
  follower.wait(Event());
  const Event after = follower.record();
  for (int i = 0; i < 20; ++i) CHECK_FALSE(after.done());
  rig.resume(held);
  int polls = 0;
  while (!after.done()) REQUIRE(++polls < 100);
  CHECK(rig.backend.heap.find(handle_of(tensor), 0)->bytes[0] == 1);
}

TEST_CASE("copy_async does not block on pinned memory, and later uses do", "[ordering]") {
  const Rig rig;
  const Tensor up = rig.pinned(1);
  const Tensor down = rig.pinned(0);
  const Tensor remote = empty({4}, DType::i32, rig.device);
  const int* const held_pointer = down.data<const int>();
  const Stream held = rig.held_stream();
  copy_async(up, remote, held);
  const Event event = copy_async(remote, down, held);
  CHECK(up.at<const int>({0}) == 1);
  CHECK(rig.is_held(held));
  CHECK((!event.done() && *held_pointer == 0));
  SECTION("the event") { event.wait(); }
  SECTION("a read of the destination") { CHECK(down.span<const int>()[0] == 1); }
  SECTION("a write to the source") { fill(up, 9); }
  CHECK(*held_pointer == 1);
  CHECK(event.done());
}

TEST_CASE("the event of copy_async covers a download into another device's tensor", "[ordering]") {
  const Rig rig;
  const Tensor down =
      empty({4}, DType::i32, rig.peer, rig.peer.memory_resource(MemoryKind::pinned));
  const int* const held_pointer = down.data<const int>();
  copy_async(rig.filled(8), down).wait();
  CHECK(*held_pointer == 8);
}

TEST_CASE("a foreign kernel is ordered after earlier uses, and before later ones", "[ordering]") {
  const Rig rig;
  const Tensor tensor = rig.filled(20);
  const Stream mine = rig.held_stream();
  const Elements elements = tensor.native(mine, Access::write);
  // Not even an event recorded between the two calls hides the kernel.
  const Event early = mine.record();
  rig.launch(mine, elements.memory, [](int* values) { std::fill_n(values, 4, values[0] + 1); });
  const Tensor later = tensor.clone();
  CHECK(rig.is_held(mine));
  CHECK(value_of(later) == 21);

  int seen = 0;
  rig.launch(rig.hold(mine), tensor.native(mine, Access::read).memory,
             [&](const int* values) { seen = values[0]; });
  CHECK(value_of(tensor) == 21);
  CHECK(rig.is_held(mine));
  fill(tensor, 5);
  CHECK(value_of(tensor) == 5);
  CHECK(seen == 21);
  CHECK_ERROR("read-only", tensor.read_only().native(mine, Access::write));
}

TEST_CASE("timing needs two timed events of one device", "[ordering]") {
  const Rig rig;
  const Stream stream(rig.device);
  const Event start = stream.record({.timed = true});
  const Event end = stream.record({.timed = true});
  CHECK(end.seconds_since(start) >= 0);
  CHECK(start.seconds_since(end) == -end.seconds_since(start));
  CHECK(start.native_handle() != nullptr);
  CHECK_ERROR(".timed = true", stream.record().seconds_since(start));
  CHECK_ERROR(".timed = true", end.seconds_since(Event()));
  CHECK_ERROR("share no clock", Stream(rig.peer).record({.timed = true}).seconds_since(start));
}

TEST_CASE("a device without streams has one order, and its events are done", "[ordering]") {
  const Rig rig({.streams = false});
  for (const Device device : {Device(), rig.device}) {
    const Stream stream(device);
    CHECK((stream == Stream::default_of(device) && stream.native_handle() == nullptr));
    const Tensor down = rig.pinned(0);
    const int* const held_pointer = down.data<const int>();
    CHECK(copy_async(full({4}, 3, DType::i32, device), down, stream).done());
    CHECK(*held_pointer == 3);
  }
}

}  // namespace tenon::test
