// Many streams and threads at once. The tsan preset runs these under ThreadSanitizer.
#include <future>
#include <thread>

#include "streams/rig.hpp"
#include "support/random_program.hpp"

namespace tenon::test {

TEST_CASE("random programs match a sequential model", "[programs]") {
  std::uint64_t seed = 0;
  for (const int workers : {0, 2}) {
    for (const Features& features : {Features{.workers = workers},
                                     Features{.kernels = false, .peers = false, .workers = workers},
                                     Features{.streams = false, .workers = workers}}) {
      for (const int threads : {1, 4}) {
        INFO("seed " << ++seed);
        const Rig rig(features);
        CHECK_NOTHROW(run_random_program({rig.device, rig.peer}, threads, 2000 / threads, seed));
      }
    }
  }
}

TEST_CASE("random programs match it across backends, with no cache, and with a tracker",
          "[programs]") {
  const Rig uncached({.workers = 1});
  const Rig tracked;
  uncached.device.set_memory_resource(uncached.device.backend_resource());
  tracked.device.set_memory_resource(
      std::make_shared<TrackingResource>(tracked.device.memory_resource()));
  CHECK_NOTHROW(run_random_program({uncached.device, tracked.device}, 4, 1000, 100));
}

TEST_CASE("events can be timed while another thread waits for the device", "[programs]") {
  const Rig rig;
  const Stream stream(rig.device);
  const std::jthread waiter([&](const std::stop_token& token) {
    while (!token.stop_requested()) rig.device.synchronize();
  });
  int backwards = 0;
  for (int round = 0; round < 20'000; ++round) {
    const Event start = stream.record({.timed = true});
    backwards += stream.record({.timed = true}).seconds_since(start) < 0 ? 1 : 0;
  }
  CHECK(backwards == 0);
}

TEST_CASE("threads read one tensor and write parts of another, with no lock", "[programs]") {
  const Rig rig({.workers = 2});
  constexpr int threads = 4;
  for (int round = 0; round < 50; ++round) {
    const Tensor shared = rig.filled(round);
    const Tensor rows = empty({threads, 4}, DType::i32, rig.device);
    std::vector<std::future<int>> results(threads);
    for (int row = 0; row < threads; ++row) {
      results[row] = std::async(std::launch::async, [&rig, shared, part = rows.select(0, row)] {
        const StreamScope scope{Stream(rig.device)};
        copy(shared.to(rig.peer), part);
        return value_of(part);
      });
    }
    for (std::future<int>& result : results) REQUIRE(result.get() == round);
    REQUIRE(value_of(rows) == round);
  }
}

}  // namespace tenon::test
