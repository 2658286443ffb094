// Calls and queued work that fail.
#include "streams/rig.hpp"

namespace tenon::test {
namespace {

constexpr const char* injected = "queued work failed: an injected failure";

}  // namespace

TEST_CASE("a refused call throws the exception that fits, and names the device", "[failures]") {
  const Rig rig;
  const Tensor tensor = rig.filled(1);
  const std::string name = rig.device.name();
  rig.backend.inject({Call::fill, Status::invalid_argument});
  CHECK_ERROR("invalid_argument: fill on " + name + ": an injected failure", fill(tensor, 2));
  rig.backend.inject({Call::copy, Status::out_of_memory});
  CHECK_ERROR("bad_alloc: copy on " + name, tensor.clone());
  rig.backend.inject({Call::upload});
  CHECK_ERROR("runtime_error: upload to " + name, copy(full({4}, 2), tensor));
  rig.backend.inject({Call::open_stream});
  CHECK_ERROR("runtime_error: opening a stream on " + name, Stream{rig.device});
  rig.device.synchronize();
  rig.backend.inject({.call = Call::allocate, .status = Status::out_of_memory, .times = 2});
  CHECK_ERROR("bad_alloc: u8[1048576]: " + name, empty({mib}, DType::u8, rig.device));
  CHECK(value_of(tensor.clone()) == 1);
}

TEST_CASE("a reported failure is thrown once, unless the work is known to be done", "[failures]") {
  const Rig rig;
  const Tensor tensor = rig.filled(1);
  const Event event = Stream::current(rig.device).record();
  event.report_failure("my kernel failed");
  CHECK_ERROR("queued work failed: my kernel failed", event.wait());
  event.report_failure("too late");
  CHECK(value_of(tensor) == 1);
}

TEST_CASE("a failure in queued work is thrown once, by the next wait of any kind", "[failures]") {
  const Rig rig;
  const Stream stream(rig.device);
  const StreamScope scope(stream);
  const Tensor tensor = rig.filled(1);
  const Tensor host = rig.pinned(0);
  const std::function<void()> waits[] = {[&] { stream.synchronize(); },
                                         [&] { rig.device.synchronize(); },
                                         [&] { stream.record().wait(); },
                                         [&] { value_of(tensor); },
                                         [&] { copy(tensor, host); },
                                         [&] { copy_async(tensor, host), host.data<const int>(); },
                                         [&] { Stream(Device()).wait(stream.record()); }};
  for (const auto& wait : waits) {
    rig.backend.inject({.call = Call::fill, .in_queue = true});
    fill(tensor, 2);
    CHECK_ERROR(rig.device.name() + ": " + injected, wait());
    CHECK_ERROR("no error", wait());
    fill(tensor, 3);
    CHECK(value_of(tensor) == 3);
  }
}

TEST_CASE("a failure in queued work names the ops that had not finished", "[failures]") {
  const Rig rig;
  const Tensor tensor = rig.filled(1);
  const Tensor other = tensor.clone();
  rig.device.synchronize();
  rig.backend.inject({.call = Call::fill, .in_queue = true});
  fill(tensor, 2);
  CHECK_ERROR("an injected failure (in fill)", rig.device.synchronize());
  rig.backend.inject({.call = Call::copy, .in_queue = true});
  fill(tensor, 3);
  copy(tensor, other);
  CHECK_ERROR("an injected failure (in fill or copy)", rig.device.synchronize());
}

TEST_CASE("a failure that a poll or a release meets is kept for the next wait", "[failures]") {
  const Rig rig;
  const Tensor tensor = rig.filled(1);
  rig.backend.inject({.call = Call::fill, .in_queue = true});
  SECTION("a poll") {
    fill(tensor, 2);
    for (const Event event = Stream::current(rig.device).record(); !event.done();) {
    }
  }
  SECTION("the release of the cache") {
    rig.filled(2);
    rig.device.release_cached();
  }
  SECTION("a dropped stream") { fill(tensor, 2, Stream(rig.device)); }
  CHECK_ERROR(injected, rig.device.synchronize());
}

TEST_CASE("a failure reaches whoever waits for work that depends on it", "[failures]") {
  for (const Features& features : {Features{}, Features{.peers = false}}) {
    const Rig rig(features);
    const Tensor tensor = rig.filled(1);
    const Stream first(rig.device);
    rig.backend.inject({.call = Call::fill, .in_queue = true});
    fill(tensor, 2, first);
    const Tensor second = tensor.clone();
    CHECK_ERROR(rig.device.name() + ": " + injected, value_of(second.to(rig.peer)));
    CHECK_ERROR("no error", first.synchronize());
  }
}

TEST_CASE("a failure leaves other streams and earlier results alone", "[failures]") {
  const Rig rig;
  const Tensor earlier = rig.pinned(0);
  const Stream failing(rig.device);
  copy(rig.filled(4), earlier, failing);
  rig.backend.inject({.call = Call::fill, .in_queue = true});
  const Tensor spoiled = empty({1000}, DType::i32, rig.device);
  fill(spoiled, 2, failing);
  for (const Event event = failing.record(); !event.done();) {
  }
  CHECK(value_of(rig.filled(1)) == 1);
  CHECK(value_of(earlier) == 4);
  CHECK_ERROR(injected, failing.synchronize());
}

TEST_CASE("a transfer that fails half way leaks nothing, and the next works", "[failures]") {
  const Tensor source = full({3, 800'000}, 5);
  for (const Injection& injection :
       {Injection{.call = Call::allocate, .after = 2}, Injection{.call = Call::record, .after = 1},
        Injection{.call = Call::upload, .after = 2},
        Injection{.call = Call::upload, .in_queue = true, .after = 1},
        Injection{.call = Call::download, .after = 2},
        Injection{.call = Call::download, .in_queue = true},
        Injection{.call = Call::download, .in_queue = true, .after = 3}}) {
    const Rig rig;
    rig.backend.inject(injection);
    CHECK_ERROR("an injected failure", source.to(rig.device).to(Device()));
    CHECK(value_of(source.to(rig.device)) == 5);
  }
}

TEST_CASE("memory is safe even when no event can be recorded", "[failures]") {
  const Rig rig;
  const Tensor result = rig.filled(0);
  rig.device.synchronize();
  rig.backend.inject({.call = Call::record, .times = 1000});
  {
    const StreamScope scope(rig.held_stream());
    copy(full({4}, 6, DType::i32, rig.device, rig.device.backend_resource()), result);
    fill(result.select(0, 0), 6);
  }
  CHECK_ERROR("recording an event on", Stream::current(rig.device).record());
  CHECK(value_of(result) == 6);
}

TEST_CASE("a lost device refuses all work, and the others go on", "[failures]") {
  for (const bool in_queue : {false, true}) {
    const Rig rig;
    const Tensor earlier = rig.pinned(0);
    const Tensor uploading = rig.pinned(2);
    const Tensor downloading = rig.pinned(0);
    const Tensor tensor = rig.filled(1);
    const Stream stream(rig.device);
    copy(tensor, earlier);
    rig.hold(Stream::current(rig.device));
    if (in_queue) rig.backend.inject({Call::upload, Status::device_lost, true});
    copy_async(uploading, tensor);
    copy_async(tensor, downloading);
    if (!in_queue) rig.backend.inject({Call::fill, Status::device_lost});

    const std::string lost = "DeviceLost: " + rig.device.name() + " is lost: it fell off the bus";
    CHECK_ERROR(lost, fill(tensor, 3), rig.device.synchronize());
    CHECK_ERROR(lost, rig.device.synchronize());
    CHECK_ERROR(lost, stream.synchronize());
    CHECK_ERROR(lost, value_of(tensor));
    CHECK_ERROR(lost, tensor.to(rig.peer));
    CHECK_ERROR(lost, rig.filled(0));
    CHECK_ERROR(lost, Stream{rig.device});
    CHECK_ERROR("fell off the bus", rig.pinned(0, mib));

    // A host tensor that the lost work was to fill says so once. All of them stay usable.
    CHECK(value_of(earlier.to(rig.peer)) == 1);
    CHECK(value_of(uploading) == 2);
    CHECK_ERROR(lost, value_of(downloading));
    for (const Tensor& host : {earlier, downloading}) {
      copy(full({4}, 9, DType::i32, rig.peer), host);
      CHECK(value_of(host) == 9);
    }
  }
}

}  // namespace tenon::test
