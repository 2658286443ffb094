// How the router moves data between devices: what it costs in memory, bus traffic and waiting.
#include <algorithm>
#include <memory>
#include <numeric>

#include "streams/rig.hpp"
#include "support/random.hpp"

namespace tenon::test {
namespace {

/// Counts a device's allocations while it lives.
struct Tracked {
  explicit Tracked(Device tracked)
      : device(tracked), tracker(std::make_shared<TrackingResource>(device.memory_resource())) {
    device.set_memory_resource(tracker);
  }
  ~Tracked() { device.set_memory_resource(nullptr); }

  std::uint64_t peak() const { return tracker->stats().peak_bytes; }

  Device device;
  std::shared_ptr<TrackingResource> tracker;
};

struct Place {
  Device device;
  ResourcePtr resource = nullptr;
};

/// The view `{rows, columns}` of a larger matrix, and the position of each of its elements there.
struct Window {
  Window(Random& random, std::int64_t rows, std::int64_t columns)
      : is_transposed(random.one_in(3)),
        is_flipped(random.one_in(4)),
        step(random.pick({1, 1, 2})),
        start(random.pick({0, 0, 1, 2})),
        height(is_transposed ? columns : rows),
        width(is_transposed ? rows : columns),
        pitch(start + width * step) {}

  Tensor of(const Tensor& matrix) const {
    Tensor view = matrix.slice(1, start, pitch, step);
    if (is_flipped) view = view.flip({0});
    return is_transposed ? view.transpose() : view;
  }

  std::int64_t position(std::int64_t row, std::int64_t column) const {
    if (is_transposed) std::swap(row, column);
    return (is_flipped ? height - 1 - row : row) * pitch + start + column * step;
  }

  bool is_transposed;
  bool is_flipped;
  std::int64_t step;
  std::int64_t start;
  std::int64_t height;
  std::int64_t width;
  std::int64_t pitch;
};

/// Its values, 0 to 4, are exact in every dtype that is drawn.
Tensor random_matrix(Random& random, const Window& window, const Place& place, Ints& values) {
  values.resize(window.height * window.pitch);
  for (int& value : values) value = static_cast<int>(random.between(0, 4));
  const DType dtype =
      random.pick({DType::i4, DType::f4_e2m1, DType::u8, DType::f8_e4m3, DType::bf16, DType::f32,
                   DType::f32, DType::f32, DType::i64, DType::f64});
  Tensor matrix = empty({window.height, window.pitch}, dtype, place.device, place.resource);
  copy(from_values(values, matrix.shape()), matrix);
  return matrix;
}

void check_route(Random& random, const Place& from, const Place& to) {
  const std::int64_t rows = random.between(1, 9);
  const std::int64_t columns = random.between(1, 12);
  const Window read(random, rows, columns);
  const Window written(random, rows, columns);
  Ints values;
  Ints expected;
  const Tensor source = read.of(random_matrix(random, read, from, values));
  const Tensor matrix = random_matrix(random, written, to, expected);
  const Tensor destination = written.of(matrix);
  random.one_in(2) ? copy(source, destination) : static_cast<void>(copy_async(source, destination));
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    expected[written.position(i / columns, i % columns)] =
        values[read.position(i / columns, i % columns)];
  }
  INFO(source.dtype() << source.shape() << source.strides() << " on " << from.device << " to "
                      << matrix.dtype() << destination.strides() << " on " << to.device);
  REQUIRE(matrix.to_vector<int>() == expected);
}

std::int64_t bus_bytes_of(const Rig& rig, const Tensor& source, const Tensor& destination) {
  const std::int64_t before = rig.backend.counts.bus_bytes;
  copy(source, destination);
  return rig.backend.counts.bus_bytes - before;
}

}  // namespace

TEST_CASE("any dtypes and layouts pass between every kind of device and memory", "[routes]") {
  const Rig capable;
  const Rig minimal(bytes_only);
  const Rig only_streams({.kernels = false, .pinned = false, .peers = false});
  const Rig only_kernels({.streams = false, .pinned = false});
  const ResourcePtr pinned = capable.device.memory_resource(MemoryKind::pinned);
  std::vector<Place> places{{Device()}, {Device(), pinned}, {capable.device, pinned}};
  for (const Rig* rig : {&capable, &minimal, &only_streams, &only_kernels}) {
    places.insert(places.end(), {{rig->device}, {rig->peer}});
  }
  Random random(1);
  for (const Place& from : places) {
    for (const Place& to : places) {
      for (int trial = 0; trial < 16; ++trial) check_route(random, from, to);
    }
  }
}

TEST_CASE("staging memory does not grow with the tensor", "[routes]") {
  const Rig rig({.pinned = false});
  const Rig minimal(bytes_only);
  const Tensor host = zeros({2, 20 * mib}, DType::u8);
  // Each of the two rows is contiguous, and together they are not.
  const auto padded_on = [](Device device) {
    return empty({2, 21 * mib}, DType::u8, device).slice(1, 0, 20 * mib);
  };
  const Tensor chain[] = {host, padded_on(rig.device), padded_on(rig.peer),
                          padded_on(minimal.device), host};
  for (std::size_t i = 0; i + 1 < std::size(chain); ++i) {
    const Tracked on_host{Device()};
    const Tracked on_device(rig.device);
    const Tracked on_peer(rig.peer);
    copy(chain[i], chain[i + 1]);
    chain[i + 1].device().synchronize();
    INFO("step " << i);
    CHECK(on_host.peak() + on_device.peak() + on_peer.peak() > 0);
    CHECK(on_host.peak() <= 24 * mib);
    CHECK(std::max(on_device.peak(), on_peer.peak()) <= 4 * mib);
  }
}

TEST_CASE("uploads that nothing waits for hold a bounded amount of staging", "[routes]") {
  const Rig rig;
  const Tensor source = zeros({4 * mib}, DType::u8);
  const Tensor destination = empty(source.shape(), DType::u8, rig.device);
  const Stream held = rig.held_stream();
  for (int i = 0; i < 24; ++i) copy(source, destination, held);
  CHECK(rig.backend.heap.live_bytes(Block::pinned) <= (64 + 4) * mib);
}

TEST_CASE("the host packs and unpacks a chunk while another is on the bus", "[routes]") {
  const Rig rig;
  const Counts& counts = rig.backend.counts;
  const Tensor host = zeros({32 * mib}, DType::u8);
  const Tensor remote = host.to(rig.device);
  CHECK(rig.calls(Call::upload) >= 8);
  CHECK(counts.idle_starts == 1);
  rig.device.synchronize();
  copy(remote, host);
  CHECK(rig.calls(Call::download) >= 8);
  CHECK(counts.idle_starts == 2);
  CHECK(counts.pageable_transfers == 0);
}

TEST_CASE("plain bytes go in one call where staging would not help", "[routes]") {
  const Rig across_a_bus;
  const Rig unpinned({.pinned = false});
  for (const Rig* rig : {&across_a_bus, &unpinned}) {
    const Tensor host = rig->pinned(1, 3 * mib);
    copy(host.to(rig->device).to(rig->peer), host);
    for (const Call call : {Call::upload, Call::peer, Call::download}) CHECK(rig->calls(call) == 1);
  }
}

TEST_CASE("the narrower dtype crosses the bus, and each element once", "[routes]") {
  const Rig rig;
  constexpr std::int64_t count = 300'000;
  for (const DType on_host : {DType::bf16, DType::f32}) {
    const Tensor host = full({count}, 3, on_host);
    const Tensor remote =
        empty({count}, on_host == DType::f32 ? DType::bf16 : DType::f32, rig.device);
    CHECK(bus_bytes_of(rig, host, remote) == 2 * count);
    fill(host, 0);
    CHECK(bus_bytes_of(rig, remote, host) == 2 * count);
    CHECK(value_of(host) == 3);
  }
  const Tensor matrix = empty({1000, 50}, DType::i32, rig.device);
  CHECK(bus_bytes_of(rig, full({50}, 1).broadcast_to({1000, 50}), matrix) == 50 * 4);
  CHECK(bus_bytes_of(rig, full({1000}, 2), matrix.select(1, 7)) == 1000 * 4);
  CHECK(bus_bytes_of(rig, matrix.select(1, 7), full({1000}, 0)) == 1000 * 4);
}

TEST_CASE("peers convert and rearrange without the host", "[routes]") {
  const Rig rig;
  Ints values(1'200'000);
  std::iota(values.begin(), values.end(), 0);
  const Tensor source = from_values(values, {2, 600'000}, rig.device);
  const Tensor destination = empty({600'000, 2}, DType::f32, rig.peer);
  CHECK(bus_bytes_of(rig, source.transpose(), destination) == 0);
  CHECK(rig.peer.fallback_count() == 0);
  const bool is_exact = destination.to(Device()).transpose().to_vector<int>() == values;
  CHECK(is_exact);
}

TEST_CASE("a backend with byte copies only is never sent the gaps of a view", "[routes]") {
  const Rig rig({.kernels = false});
  const Tensor matrix = full({3, 4}, 0).to(rig.device);
  rig.device.synchronize();
  // Writing back what was read from the gaps would undo this, which Tenon cannot know of.
  const Stream held = rig.held_stream();
  const std::int64_t downloads = rig.calls(Call::download);
  copy(full({3, 2}, 1), matrix.slice(1, 0, 4, 2), held);
  fill(matrix.select(1, 3), 2, held);
  CHECK(rig.calls(Call::download) == downloads);
  const Stream other(rig.device);
  rig.launch(other, handle_of(matrix), [](int* values) { values[1] = values[5] = values[9] = 9; });
  other.synchronize();
  CHECK(matrix.to_vector<int>() == Ints{1, 9, 1, 2, 1, 9, 1, 2, 1, 9, 1, 2});
}

}  // namespace tenon::test
