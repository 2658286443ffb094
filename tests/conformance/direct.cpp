#include "conformance/direct.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "support/random.hpp"
#include "tenon/plugin/errors.hpp"

namespace tenon::test {

bool is_accepted(const char* name, const PluginCall& call) {
  plugin::Reply reply;
  const Status status = call(reply.message());
  if (status != Status::ok && status != Status::declined) {
    reply.raise(status, fmt::format("{} failed: ", name));
  }
  return status == Status::ok;
}

void require_ok(const char* name, const PluginCall& call) {
  if (!is_accepted(name, call)) throw std::runtime_error(fmt::format("{} must not decline", name));
}

Bytes random_bytes(std::size_t count, std::uint64_t seed) {
  Random random(seed);
  Bytes bytes(count);
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < count; ++i, bits >>= 8) {
    if (i % 8 == 0) bits = random.bits();
    bytes[i] = static_cast<std::uint8_t>(bits);
  }
  return bytes;
}

void require_bytes(std::span<const std::uint8_t> actual, std::span<const std::uint8_t> expected,
                   const std::string& occasion) {
  if (std::equal(actual.begin(), actual.end(), expected.begin(), expected.end())) return;
  const auto [found, wanted] = std::mismatch(actual.begin(), actual.end(), expected.begin());
  throw std::runtime_error(fmt::format("{}\nbyte {} of {}: expected 0x{:02X}, actual 0x{:02X}",
                                       occasion, found - actual.begin(), actual.size(), *wanted,
                                       *found));
}

IMemoryResource* memory_of_kind(Device device, MemoryKind kind) {
  auto* const kinds = device.extension<IMemoryKinds>();
  return kinds != nullptr ? kinds->memory_of_kind(kind) : nullptr;
}

DirectMemory::DirectMemory(IMemoryResource& resource, std::uint64_t size, bool prefer_zeroed)
    : bytes(size), resource_(resource) {
  const AllocationRequest request{.prefer_zeroed = prefer_zeroed, .bytes = size};
  require_ok("allocate",
             [&](Message* message) { return resource.allocate(&request, &allocation, message); });
  if (allocation.handle == nullptr) throw std::runtime_error("allocate gave a null handle");
}

DirectStream::DirectStream(Device device, void* borrowed) : device_(device) {
  auto* const streams = device.extension<IStreams>();
  if (streams == nullptr) return;
  IStream* stream = nullptr;
  is_accepted("open_stream",
              [&](Message* message) { return streams->open_stream(borrowed, &stream, message); });
  if (stream == nullptr && borrowed == nullptr) throw std::runtime_error("no stream was opened");
  stream_.reset(stream);
}

DirectStream::~DirectStream() {
  plugin::Reply ignored;
  if (stream_) {
    stream_->synchronize(ignored.message());
  } else if (device_.extension<IStreams>() == nullptr) {
    device_.as_interface().synchronize(ignored.message());
  }
}

void DirectStream::upload(std::span<const std::uint8_t> from, const DirectMemory& to,
                          std::uint64_t offset) {
  const ByteJob job{.host = const_cast<std::uint8_t*>(from.data()),
                    .memory = to.allocation.handle,
                    .byte_offset = offset,
                    .bytes = from.size(),
                    .stream = get()};
  ITransferOps& transfer = *device_.as_interface().transfer();
  require_ok("upload", [&](Message* message) { return transfer.upload(&job, message); });
}

void DirectStream::download(const DirectMemory& from, std::span<std::uint8_t> to,
                            std::uint64_t offset) {
  const ByteJob job{.host = to.data(),
                    .memory = from.allocation.handle,
                    .byte_offset = offset,
                    .bytes = to.size(),
                    .stream = get()};
  ITransferOps& transfer = *device_.as_interface().transfer();
  require_ok("download", [&](Message* message) { return transfer.download(&job, message); });
}

void DirectStream::synchronize() {
  require_ok("synchronize", [&](Message* message) {
    return stream_ ? stream_->synchronize(message) : device_.as_interface().synchronize(message);
  });
}

void DirectStream::write(std::span<const std::uint8_t> from, const DirectMemory& to,
                         std::uint64_t offset) {
  upload(from, to, offset);
  synchronize();
}

Bytes DirectStream::read(const DirectMemory& from) {
  Bytes bytes(from.bytes, 0xA5);
  download(from, bytes);
  synchronize();
  return bytes;
}

void DirectStream::delay() {
  if (!ballast_memory_) {
    ballast_.resize(2 << 20);
    ballast_memory_ = std::make_unique<DirectMemory>(device_, ballast_.size());
  }
  for (int i = 0; i < 8; ++i) upload(ballast_, *ballast_memory_);
}

DirectEvent DirectStream::record(bool timed) {
  IEvent* event = nullptr;
  require_ok("record", [&](Message* message) { return stream_->record(timed, &event, message); });
  if (event == nullptr) throw std::runtime_error("record gave a null event");
  return DirectEvent(event);
}

}  // namespace tenon::test
