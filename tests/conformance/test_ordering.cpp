// Streams and events: first the plugin's own, then as a program meets them.
#include <chrono>
#include <limits>
#include <thread>

#include "conformance/device_under_test.hpp"
#include "conformance/direct.hpp"
#include "conformance/report.hpp"
#include "support/catch.hpp"
#include "support/random_program.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t ordered_size = 300'000;

bool has_streams_or_skip() {
  const bool has_streams = device_under_test().extension<IStreams>() != nullptr;
  if (!has_streams) skip("the device has no streams");
  return has_streams;
}

void wait(const DirectEvent& event) {
  require_ok("an event's wait", [&](Message* message) { return event->wait(message); });
}

bool is_done(const DirectEvent& event) {
  bool done = false;
  require_ok("query", [&](Message* message) { return event->query(&done, message); });
  return done;
}

void poll(const DirectEvent& event) {
  const Clock::time_point deadline = Clock::now() + std::chrono::minutes(1);
  while (!is_done(event)) {
    if (Clock::now() > deadline) FAIL("queries alone did not see the work finish within a minute");
    std::this_thread::yield();
  }
}

/// Bytes on their way to the device and back, behind a delay.
struct RoundTrip {
  explicit RoundTrip(Device device) : memory(device, ordered_size), stream(device) {
    stream.write(Bytes(ordered_size), memory);
    stream.delay();
    stream.upload(sent, memory);
    stream.download(memory, received);
  }

  const Bytes sent = random_bytes(ordered_size, 1);
  Bytes received = Bytes(ordered_size);
  DirectMemory memory;
  DirectStream stream;
};

/// `reader` must not overwrite `trip.received` until the round trip has filled it.
void check_wait(Device producer, Device reader) {
  const Bytes later = random_bytes(ordered_size, 2);
  RoundTrip trip(producer);
  const DirectMemory memory(reader, ordered_size);
  DirectStream stream(reader);
  stream.write(later, memory);
  DirectEvent event = trip.stream.record();
  const PluginCall call = [&](Message* message) {
    return stream.get()->wait(event.get(), message);
  };
  if (producer == reader) {
    require_ok("a stream's wait for its own device's event", call);
  } else if (!is_accepted("a stream's wait", call)) {
    return skip("the device declines to wait for a peer's event");
  }
  event.reset();
  stream.download(memory, trip.received);
  stream.synchronize();
  trip.stream.synchronize();
  require_bytes(trip.received, later, "the waiting stream ran before the event");
  SUCCEED();
}

/// A stream of `device` with a backlog.
Stream busy_stream(Device device) {
  Stream stream(device);
  const Tensor ballast = empty({2 << 20}, DType::u8, device);
  const Tensor source =
      zeros(ballast.shape(), DType::u8, {}, device.memory_resource(MemoryKind::pinned));
  for (int i = 0; i < 8; ++i) copy_async(source, ballast, stream);
  return stream;
}

bool holds_only(const Tensor& tensor, float value) {
  return tensor.to_vector<float>() == std::vector<float>(tensor.numel(), value);
}

}  // namespace

TEST_CASE("work runs in the order in which it is queued", "[ordering]") {
  const Bytes second = random_bytes(ordered_size, 2);
  Bytes received(ordered_size);
  RoundTrip trip(device_under_test());
  trip.stream.upload(second, trip.memory);
  trip.stream.download(trip.memory, received);
  trip.stream.synchronize();
  require_bytes(trip.received, trip.sent, "the first download");
  require_bytes(received, second, "the second download");
  SUCCEED();
}

TEST_CASE("an event is done only after the work before it", "[ordering]") {
  if (!has_streams_or_skip()) return;
  for (const auto observe : {wait, poll}) {
    for (const bool timed : {false, true}) {
      RoundTrip trip(device_under_test());
      const DirectEvent event = trip.stream.record(timed);
      observe(event);
      require_bytes(trip.received, trip.sent, "the event was done before the download");
      CHECK(is_done(event));
      wait(event);
    }
  }
  poll(DirectStream(device_under_test()).record());
}

TEST_CASE("a stream waits for an event, even one that is then released", "[ordering]") {
  if (has_streams_or_skip()) check_wait(device_under_test(), device_under_test());
}

TEST_CASE("a stream waits for a peer's event", "[ordering][peer]") {
  const std::optional<Device> peer = peer_or_skip();
  if (!peer || !has_streams_or_skip()) return;
  if (peer->backend() != device_under_test().backend())
    return skip("the peer is another backend's");
  check_wait(*peer, device_under_test());
}

TEST_CASE("queued work and its event outlive their stream", "[ordering]") {
  if (!has_streams_or_skip()) return;
  RoundTrip trip(device_under_test());
  const DirectEvent event = trip.stream.record();
  trip.stream.release();
  wait(event);
  require_bytes(trip.received, trip.sent, "the event was done before the download");
  SUCCEED();
}

TEST_CASE("a borrowed stream shares its owner's order, and is left alive", "[ordering]") {
  if (!has_streams_or_skip()) return;
  RoundTrip trip(device_under_test());
  void* const handle = trip.stream.get()->native_handle();
  if (handle == nullptr) return skip("the device's streams have no native handle");
  {
    DirectStream borrowed(device_under_test(), handle);
    if (borrowed.get() == nullptr) return skip("the device cannot borrow a stream");
    CHECK(borrowed.get()->native_handle() == handle);
    require_bytes(borrowed.read(trip.memory), trip.sent, "a download on the borrowed stream");
  }
  require_bytes(trip.stream.read(trip.memory), trip.sent, "a later download by the owner");
}

TEST_CASE("timed events measure seconds", "[ordering]") {
  const Clock::time_point before = Clock::now();
  const Stream stream(device_under_test());
  const Event start = stream.record({.timed = true});
  start.wait();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const double seconds = stream.record({.timed = true}).seconds_since(start);
  const double at_most = std::chrono::duration<double>(Clock::now() - before).count();
  // Loose enough for any clock, and too tight for another unit.
  CHECK((0.01 <= seconds && seconds <= 2 * at_most));
}

TEST_CASE("the host reads what a busy stream is yet to fill", "[ordering][cases]") {
  const Tensor tensor = zeros({ordered_size}, DType::f32, device_under_test());
  fill(tensor, 7, busy_stream(tensor.device()));
  CHECK(holds_only(tensor, 7));
}

TEST_CASE("a dropped source is not reused before its copy", "[ordering][cases]") {
  const Device device = device_under_test();
  Tensor source = full({ordered_size}, 1.0F, DType::f32, device);
  const Tensor destination = empty({ordered_size}, DType::f32, device);
  copy(source, destination, busy_stream(device));
  source = {};
  const Tensor next =
      full({ordered_size}, std::numeric_limits<float>::quiet_NaN(), DType::f32, device);
  Stream::current(device).synchronize();
  CHECK(holds_only(destination, 1));
}

TEST_CASE("the event of copy_async says when a held pointer may be read", "[ordering]") {
  const Device device = device_under_test();
  const Tensor source = full({ordered_size}, 5, DType::i32, device);
  const Tensor host =
      zeros({ordered_size}, DType::i32, {}, device.memory_resource(MemoryKind::pinned));
  const std::span<const int> values = host.span<const int>();
  copy_async(source, host, busy_stream(device)).wait();
  CHECK((values.front() == 5 && values.back() == 5));
}

TEST_CASE("random programs over streams and threads match a sequential model", "[ordering]") {
  for (const int threads : {1, 4}) {
    CHECK_NOTHROW(
        run_random_program({device_under_test()}, threads, trials(1600) / threads, threads));
  }
}

TEST_CASE("random programs over two devices match a sequential model", "[ordering][peer]") {
  if (const std::optional<Device> peer = peer_or_skip()) {
    CHECK_NOTHROW(run_random_program({device_under_test(), *peer}, 3, trials(500), 1));
  }
}

}  // namespace tenon::test
