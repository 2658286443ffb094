// Calls to a plugin's own interfaces, past the core, whose cache and waits would hide a fault. A
// call that fails throws.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tenon/device.hpp"

namespace tenon::test {

using Bytes = std::vector<std::uint8_t>;
using PluginCall = std::function<Status(Message*)>;

/// False if the call declines.
bool is_accepted(const char* name, const PluginCall& call);

/// For a call that must not decline.
void require_ok(const char* name, const PluginCall& call);

Bytes random_bytes(std::size_t count, std::uint64_t seed);

/// Throws, naming `occasion` and the first byte that differs.
void require_bytes(std::span<const std::uint8_t> actual, std::span<const std::uint8_t> expected,
                   const std::string& occasion);

/// The backend's own resource for pinned or managed memory, or null.
IMemoryResource* memory_of_kind(Device device, MemoryKind kind);

class DirectMemory {
 public:
  DirectMemory(IMemoryResource& resource, std::uint64_t size, bool prefer_zeroed = false);
  DirectMemory(Device device, std::uint64_t size)
      : DirectMemory(*device.as_interface().memory(), size) {}
  DirectMemory(const DirectMemory&) = delete;
  DirectMemory& operator=(const DirectMemory&) = delete;
  ~DirectMemory() { resource_.deallocate(allocation.handle, bytes, nullptr); }

  /// Only if the host can reach it.
  std::span<std::uint8_t> on_host() const {
    return {static_cast<std::uint8_t*>(allocation.handle), bytes};
  }

  const std::uint64_t bytes;
  Allocation allocation;

 private:
  IMemoryResource& resource_;
};

struct Releaser {
  void operator()(IEvent* event) const { event->release(); }
  void operator()(IStream* stream) const { stream->release(); }
};

using DirectEvent = std::unique_ptr<IEvent, Releaser>;

/// A new stream, or the only order of a device that has none. It waits for its work when it ends,
/// so declare it after the memory that the work uses.
class DirectStream {
 public:
  /// Of a borrowed one, `get()` is null if the backend cannot borrow.
  explicit DirectStream(Device device, void* borrowed = nullptr);
  ~DirectStream();

  IStream* get() const { return stream_.get(); }

  void upload(std::span<const std::uint8_t> from, const DirectMemory& to, std::uint64_t offset = 0);
  void download(const DirectMemory& from, std::span<std::uint8_t> to, std::uint64_t offset = 0);
  void synchronize();

  /// These two wait.
  void write(std::span<const std::uint8_t> from, const DirectMemory& to, std::uint64_t offset = 0);
  Bytes read(const DirectMemory& from);

  /// Queues uploads that keep a real device busy for a while, so that later work runs late.
  void delay();

  DirectEvent record(bool timed = false);

  /// Without waiting.
  void release() { stream_.reset(); }

 private:
  Device device_;
  Bytes ballast_;
  std::unique_ptr<DirectMemory> ballast_memory_;
  std::unique_ptr<IStream, Releaser> stream_;
};

}  // namespace tenon::test
