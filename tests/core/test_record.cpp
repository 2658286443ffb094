// The core's part of recording: what it refuses, and its memory. tests/conformance checks values.
#include <thread>

#include "core/helpers.hpp"

namespace tenon::test {

TEST_CASE("a recording refuses the host's reads and waits, and other devices", "[record]") {
  for (const Device device : {Device(), opaque()}) {
    const Tensor x = ones({1}, device);
    const Tensor elsewhere = ones({1}, opaque(1));
    const Stream stream(device);
    const auto check_refused = [&](const char* words, const std::function<void()>& body) {
      TENON_CHECK_ERROR("runtime_error", words, record(device, body));
    };
    check_refused("cannot read a tensor on the host while recording", [&] { x.item(); });
    check_refused("cannot read a tensor on the host", [&] { x.to_vector<int>(); });
    check_refused("while recording", [&] { to_string(x); });
    check_refused("elements from the host", [&] { x.data<float>(); });
    check_refused("another library or kernel", [&] { x.native(stream, Access::read); });
    check_refused("cannot wait for a device", [&] { device.synchronize(); });
    check_refused("cannot wait for a stream", [&] { stream.synchronize(); });
    check_refused("cannot record an event", [&] { stream.record(); });
    check_refused("cannot copy between devices", [&] { copy(elsewhere, x); });
    check_refused("add is on opaque:1, and the recording is of", [&] { elsewhere += 1; });
    check_refused("another recording", [&] { static_cast<void>(record(device, [] {})); });
    CHECK((x + 1).item<int>() == 2);
  }
  CHECK_REFUSED("undefined", Recording().replay());
  CHECK_REFUSED("the stream is of opaque:0", record({}, [] {}).replay(Stream(opaque())));
}

TEST_CASE("other threads' work is not recorded", "[record]") {
  const Tensor x = ones({1});
  const Recording step = record({}, [&] { std::jthread([&] { x += 1; }); });
  step.replay();
  CHECK(x.item<int>() == 2);
}

TEST_CASE("a recording reuses its temporaries, and a replay allocates no tensor", "[record]") {
  const FreshMemory fresh;
  const auto tracker = std::make_shared<TrackingResource>(Device().memory_resource());
  Device().set_memory_resource(tracker);
  Tensor x = ones({1000});
  Tensor kept;
  Recording step = record({}, [&] {
    for (int i = 0; i < 100; ++i) x = x + 1;
    kept = empty({1000});  // It is the program's to fill, so it must be no temporary's memory.
    x = x + kept;
  });
  fill(kept, 5);
  const std::uint64_t allocations = tracker->stats().total_count;
  CHECK(allocations == 4);
  step.replay();
  CHECK(ints(x) == Ints(1000, 106));
  CHECK(tracker->stats().total_count == allocations);
  step = Recording();
  CHECK(tracker->stats().live_count == 2);
}

TEST_CASE("a recording keeps its generator", "[record]") {
  Tensor noise;
  const Recording step = record({}, [&] {
    Generator generator(3);
    noise = rand({5}, DType::f32, {}, {.generator = &generator});
  });
  Generator same(3);
  for (int round = 0; round < 2; ++round) {
    step.replay();
    CHECK(noise.to_vector<float>() ==
          rand({5}, DType::f32, {}, {.generator = &same}).to_vector<float>());
  }
}

TEST_CASE("a replay counts its fallbacks, and strict mode refuses them", "[record]") {
  const Tensor x = ones({2}, opaque());
  const Recording step = record(opaque(), [&] { x += 1; });
  const std::uint64_t before = opaque().fallback_count(Fallback::elementwise);
  step.replay();
  CHECK(opaque().fallback_count(Fallback::elementwise) == before + 1);
  opaque().set_strict(true);
  TENON_CHECK_ERROR("runtime_error", "strict mode refuses", step.replay());
  opaque().set_strict(false);
  CHECK(ints(x) == Ints{2, 2});
}

TEST_CASE("call_in_order runs a function at once, or in its place at each replay") {
  const Tensor x = full({1}, 1);
  std::vector<int> seen;
  const auto work = [&] {
    copy(x * 2, x);
    call_in_order({}, [x, &seen] { seen.push_back(x.item<int>()); });
    copy(x + 1, x);
  };
  work();
  const Recording step = record({}, work);
  step.replay();
  step.replay();
  CHECK(seen == std::vector<int>{2, 6, 14});
}

}  // namespace tenon::test
