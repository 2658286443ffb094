// Bytes to, from and between devices, and the jobs that a device says that it takes.
#include <fmt/format.h>

#include <algorithm>

#include "conformance/check.hpp"
#include "conformance/direct.hpp"
#include "conformance/report.hpp"
#include "support/catch.hpp"
#include "tenon/create.hpp"

namespace tenon::test {
namespace {

constexpr std::size_t guard = Image::guard_bytes;

struct Range {
  std::size_t offset;
  std::size_t bytes;
};

constexpr Range ranges[] = {{0, 1},   {1, 1},     {3, 2},       {0, 256},       {1, 255},
                            {64, 63}, {255, 257}, {4096, 4096}, {4097, 70'001}, {5, 1'100'003}};

/// `host` has room for any range, with guards. Its bytes start at an odd address.
void check_byte_transfers(Device device, std::span<std::uint8_t> host) {
  for (const auto [offset, bytes] : ranges) {
    const std::string job = fmt::format("of {} bytes at offset {}", bytes, offset);
    Bytes expected = random_bytes(offset + bytes + guard, 1);
    const DirectMemory memory(device, expected.size());
    DirectStream stream(device);
    stream.write(expected, memory);

    const std::span<std::uint8_t> window = host.first(guard + 1 + bytes + guard);
    const std::span<std::uint8_t> payload = window.subspan(guard + 1, bytes);
    Bytes on_host = random_bytes(window.size(), 2);
    std::copy(on_host.begin(), on_host.end(), window.begin());
    stream.write(payload, memory, offset);
    std::copy(payload.begin(), payload.end(), &expected[offset]);
    require_bytes(stream.read(memory), expected, "the device's memory after an upload " + job);
    require_bytes(window, on_host, "the host's memory after an upload " + job);

    std::fill(payload.begin(), payload.end(), Image::poison);
    stream.download(memory, payload, offset);
    stream.synchronize();
    require_bytes(window, on_host, "the host's memory after a download " + job);
  }
  SUCCEED();
}

constexpr std::size_t host_bytes = 2 << 20;

/// Makes any fallback an error while it lives.
struct Strict {
  explicit Strict(Device strict) : device(strict) { device.set_strict(true); }
  ~Strict() { device.set_strict(false); }

  Device device;
};

/// Sizes past the core's staging buffers, with and without conversion and gaps.
void check_large_route(const Route& route) {
  Random random(1);
  const auto check = [&](DType from, DType to, const Layout& source) {
    check_large_copy(mixed_samples({format(from), format(to)}, 61, random), source, 2, route);
  };
  check(DType::u8, DType::u8, dense({17'000'003}, 1));
  check(DType::f32, DType::bf16, dense({2'500'001}));
  check(DType::f16, DType::f32, permuted(dense({1201, 1100}), {1, 0}));
}

}  // namespace

TEST_CASE("bytes go up and down at any offset, and touch no others", "[transfer]") {
  Bytes host(host_bytes);
  check_byte_transfers(device_under_test(), host);
}

TEST_CASE("bytes go up from pinned memory, and down to it", "[transfer]") {
  const Device device = device_under_test();
  IMemoryResource* const pinned = memory_of_kind(device, MemoryKind::pinned);
  if (pinned == nullptr) return skip("the device has no pinned memory");
  check_byte_transfers(device, DirectMemory(*pinned, host_bytes).on_host());
}

TEST_CASE("tensors in pinned and managed memory work like any other", "[transfer]") {
  const Device device = device_under_test();
  bool has_any = false;
  for (const MemoryKind kind : {MemoryKind::pinned, MemoryKind::managed}) {
    const ResourcePtr resource = device.memory_resource(kind);
    if (!resource) continue;
    has_any = true;
    for (const Device owner : {Device(), device}) {
      if (owner == device && !resource->traits()->device_accessible) continue;
      const Tensor tensor = full({2, 3}, 9, DType::i32, owner, resource);
      copy(from_values<float>({1, 2}, {2}, device), tensor.select(1, 1));
      CHECK(tensor.at<int>({1, 1}) == 2);
      CHECK(tensor.transpose().to(device, DType::u8).to_vector<int>() ==
            std::vector{9, 9, 1, 2, 9, 9});
    }
  }
  if (!has_any) skip("the device has neither kind");
}

TEST_CASE("a job of an unknown dtype is declined, and touches nothing", "[transfer][errors]") {
  const Device device = device_under_test();
  const Bytes before = random_bytes(256, 1);
  const DirectMemory memory(device, before.size());
  DirectStream stream(device);
  stream.write(before, memory);

  const std::int64_t extent = 4;
  const std::int64_t stride = 1;
  const auto future = static_cast<DType>(dtype_count + 1);
  const Elements known{DType::u8, memory.allocation.handle, 128, &stride};
  const Elements unknown{future, memory.allocation.handle, 0, &stride};
  const CopyJob from{sizeof from, false, {1, &extent}, unknown, known, stream.get()};
  const CopyJob to{sizeof to, false, {1, &extent}, known, unknown, stream.get()};
  const FillJob fill{.shape = {1, &extent}, .destination = unknown, .stream = stream.get()};
  ITransferOps& transfer = *device.as_interface().transfer();
  Message message{};
  CHECK(transfer.copy(&from, &message) == Status::declined);
  CHECK(transfer.copy(&to, &message) == Status::declined);
  CHECK(transfer.fill(&fill, &message) == Status::declined);
  require_bytes(stream.read(memory), before, "after the declined jobs");
}

TEST_CASE("a queued job no longer needs its description", "[transfer]") {
  const Device device = device_under_test();
  const Bytes before = random_bytes(96, 1);
  const DirectMemory memory(device, before.size());
  DirectStream stream(device);
  stream.write(before, memory);
  stream.delay();

  std::int64_t extent = 32;
  std::int64_t stride = 1;
  const auto third = [&](std::int64_t which) {
    return Elements{DType::u8, memory.allocation.handle, 32 * which, &stride};
  };
  CopyJob copy{
      .shape = {1, &extent}, .source = third(0), .destination = third(1), .stream = stream.get()};
  FillJob fill{
      .shape = {1, &extent}, .destination = third(2), .value = {7}, .stream = stream.get()};
  ITransferOps& transfer = *device.as_interface().transfer();
  const bool copies =
      is_accepted("copy", [&](Message* message) { return transfer.copy(&copy, message); });
  const bool fills =
      is_accepted("fill", [&](Message* message) { return transfer.fill(&fill, message); });
  extent = 1;
  stride = 0;
  copy.source.offset = 1;
  fill.value[0] = 8;

  Bytes expected = before;
  if (copies) std::copy_n(before.begin(), 32, &expected[32]);
  if (fills) std::fill_n(&expected[64], 32, 7);
  require_bytes(stream.read(memory), expected, "after the jobs' descriptions had changed");
  if (!copies && !fills) return skip("the device declines to copy and to fill u8");
  SUCCEED();
}

TEST_CASE("native dtypes are copied and filled with no fallback", "[transfer]") {
  const Strict strict(device_under_test());
  if (strict.device.properties().native_dtypes == 0) return skip("the device claims none");
  Random random(1);
  const Layout rows = dense({6, 10});
  const Layout padded{{6, 10}, {12, 1}, 2};
  for (const Conversion& pair : all_conversions()) {
    if (!strict.device.handles_natively(pair.from.dtype) ||
        !strict.device.handles_natively(pair.to.dtype)) {
      continue;
    }
    INFO("native_dtypes has " << pair.from.name << " and " << pair.to.name);
    const Samples samples = mixed_samples({pair.from, pair.to, random.one_in(2)}, 61, random);
    check_copy(samples, rows, rows);
    check_copy(samples, permuted(dense({10, 6}, 1), {1, 0}), padded);
    if (pair.from.dtype != pair.to.dtype) continue;
    const Samples value = mixed_samples(pair, 1, random);
    for (const Layout& layout : {rows, padded}) {
      check_copy(value, constant(layout.shape), layout, fill_route(value));
    }
  }
}

TEST_CASE("large tensors go up and down", "[transfer][large]") {
  if (skips_large_case()) return;
  check_large_route({.from = Device()});
  check_large_route({.to = Device()});
}

TEST_CASE("bytes come from a peer at any offset, and touch no others", "[transfer][peer]") {
  const Device device = device_under_test();
  const std::optional<Device> peer = peer_or_skip();
  if (!peer) return;
  if (peer->backend() != device.backend()) return skip("the peer is another backend's");
  for (const auto [offset, bytes] : ranges) {
    const Bytes values = random_bytes(7 + bytes, 1);
    Bytes expected = random_bytes(offset + bytes + guard, 2);
    const DirectMemory source(*peer, values.size());
    const DirectMemory destination(device, expected.size());
    DirectStream stream(device);
    DirectStream(*peer).write(values, source);
    stream.write(expected, destination);
    const PeerJob job{.source_device = peer->index(),
                      .source = source.allocation.handle,
                      .source_offset = 7,
                      .destination = destination.allocation.handle,
                      .destination_offset = offset,
                      .bytes = bytes,
                      .stream = stream.get()};
    ITransferOps& transfer = *device.as_interface().transfer();
    if (!is_accepted("copy_from_peer",
                     [&](Message* message) { return transfer.copy_from_peer(&job, message); })) {
      return skip("the device declines peer copies");
    }
    std::copy_n(&values[7], bytes, &expected[offset]);
    require_bytes(stream.read(destination), expected,
                  fmt::format("after a peer copy of {} bytes to offset {}", bytes, offset));
  }
  SUCCEED();
}

TEST_CASE("large tensors go to a peer", "[transfer][peer][large]") {
  const std::optional<Device> peer = peer_or_skip();
  if (peer && !skips_large_case()) check_large_route({.to = *peer});
}

}  // namespace tenon::test
