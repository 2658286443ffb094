// Base classes with which a backend, or a memory resource of your own, is ordinary throwing C++.
// Header-only: a plugin does not link the core.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tenon/plugin/backend.hpp"
#include "tenon/plugin/compute_sdk.hpp"
#include "tenon/plugin/errors.hpp"

namespace tenon::plugin {

class MemoryResource : public IMemoryResource {
 public:
  explicit MemoryResource(const MemoryTraits& traits) : traits_(traits) {}
  MemoryResource(const MemoryResource&) = delete;
  MemoryResource& operator=(const MemoryResource&) = delete;
  virtual ~MemoryResource() = default;

  const MemoryTraits* traits() const noexcept final { return &traits_; }

  Status allocate(const AllocationRequest* request, Allocation* result,
                  Message* message) noexcept final {
    return guard(message, [&] {
      *result = do_allocate(*request);
      if (result->handle == nullptr) throw OutOfMemory("the allocator returned null");
      return Status::ok;
    });
  }

  void label(void* /*handle*/, const char* /*name*/) noexcept override {}

 private:
  /// When memory runs out, throws `std::bad_alloc` or returns a null handle.
  virtual Allocation do_allocate(const AllocationRequest& request) = 0;

  MemoryTraits traits_;
};

class TransferOps : public ITransferOps {
 public:
  virtual ~TransferOps() = default;

  Status upload(const ByteJob* job, Message* message) noexcept final {
    return guard(message, [&] { return do_upload(*job), Status::ok; });
  }
  Status download(const ByteJob* job, Message* message) noexcept final {
    return guard(message, [&] { return do_download(*job), Status::ok; });
  }
  Status copy(const CopyJob* job, Message* message) noexcept final {
    if (!is_known(job->source.dtype) || !is_known(job->destination.dtype)) return Status::declined;
    return guard(message, [&] { return try_copy(*job) ? Status::ok : Status::declined; });
  }
  Status fill(const FillJob* job, Message* message) noexcept final {
    if (!is_known(job->destination.dtype)) return Status::declined;
    return guard(message, [&] { return try_fill(*job) ? Status::ok : Status::declined; });
  }
  Status copy_from_peer(const PeerJob* job, Message* message) noexcept final {
    return guard(message, [&] { return try_copy_from_peer(*job) ? Status::ok : Status::declined; });
  }

 private:
  virtual void do_upload(const ByteJob& job) = 0;
  virtual void do_download(const ByteJob& job) = 0;

  /// Return false to have the core do the job on the host.
  virtual bool try_copy(const CopyJob& /*job*/) { return false; }
  virtual bool try_fill(const FillJob& /*job*/) { return false; }
  virtual bool try_copy_from_peer(const PeerJob& /*job*/) { return false; }
};

/// Made with `new`; it deletes itself when released.
class Event : public IEvent {
 public:
  virtual ~Event() = default;

  Status wait(Message* message) noexcept final {
    return guard(message, [&] { return do_wait(), Status::ok; });
  }
  Status query(bool* done, Message* message) noexcept final {
    return guard(message, [&] { return *done = is_done(), Status::ok; });
  }
  Status seconds_since(IEvent* earlier, double* seconds, Message* message) noexcept final {
    return guard(message, [&] { return *seconds = do_seconds_since(*earlier), Status::ok; });
  }
  void* native_handle() noexcept override { return nullptr; }
  void release() noexcept final { delete this; }

 private:
  virtual void do_wait() = 0;
  virtual bool is_done() = 0;
  virtual double do_seconds_since(IEvent& earlier) = 0;
};

/// Made with `new`; it deletes itself when released.
class Stream : public IStream {
 public:
  virtual ~Stream() = default;

  Status synchronize(Message* message) noexcept final {
    return guard(message, [&] { return do_synchronize(), Status::ok; });
  }
  Status record(bool timed, IEvent** event, Message* message) noexcept final {
    return guard(message, [&] { return *event = do_record(timed), Status::ok; });
  }
  Status wait(IEvent* event, Message* message) noexcept final {
    return guard(message, [&] { return try_wait(*event) ? Status::ok : Status::declined; });
  }
  std::uint64_t capture_id() noexcept override { return 0; }
  void* native_handle() noexcept override { return nullptr; }
  void release() noexcept final { delete this; }

 private:
  virtual void do_synchronize() = 0;
  virtual IEvent* do_record(bool timed) = 0;

  /// Return false to have the core wait on the host.
  virtual bool try_wait(IEvent& event) = 0;
};

class Streams : public IStreams {
 public:
  virtual ~Streams() = default;

  Status open_stream(void* borrowed, IStream** stream, Message* message) noexcept final {
    return guard(message, [&] { return *stream = do_open_stream(borrowed), Status::ok; });
  }

 private:
  /// Null if it cannot borrow.
  virtual IStream* do_open_stream(void* borrowed) = 0;
};

/// A derived class supplies `memory()` and `transfer()`.
class Device : public IDevice {
 public:
  explicit Device(const DeviceProperties& properties) : properties_(properties) {}
  virtual ~Device() = default;

  const DeviceProperties* properties() const noexcept final { return &properties_; }

  Status synchronize(Message* message) noexcept final {
    return guard(message, [&] { return do_synchronize(), Status::ok; });
  }

  void* extension(const char* name, std::uint32_t version) noexcept final {
    for (const Extension& offered : extensions_) {
      if (offered.name == name && offered.version == version) return offered.object;
    }
    return nullptr;
  }

 protected:
  /// Call this in the constructor, naming the interface: `offer<IStreams>(streams_)`.
  template <class Interface>
  void offer(std::type_identity_t<Interface>& object) {
    extensions_.push_back({Interface::interface_name, Interface::interface_version, &object});
  }

  /// Offers every family of ops.
  void offer_ops(ComputeOps& ops) {
#define TENON_OFFER(name, Interface) offer<Interface>(ops);
    TENON_EACH_FAMILY(TENON_OFFER)
#undef TENON_OFFER
  }

 private:
  /// A device that finishes each call before it returns has nothing to wait for.
  virtual void do_synchronize() {}

  struct Extension {
    std::string_view name;
    std::uint32_t version;
    void* object;
  };

  DeviceProperties properties_;
  std::vector<Extension> extensions_;
};

/// A device that is its own memory resource and transfers: the shortest way to write one. A derived
/// class supplies `do_allocate`, `deallocate`, `do_upload` and `do_download`.
class BasicDevice : public Device, public MemoryResource, public TransferOps {
 public:
  BasicDevice(const DeviceProperties& properties, const MemoryTraits& traits)
      : Device(properties), MemoryResource(traits) {}

  IMemoryResource* memory() noexcept final { return this; }
  ITransferOps* transfer() noexcept final { return this; }
};

class Backend : public IBackend {
 public:
  explicit Backend(IHost& host) : host_(&host) {}
  virtual ~Backend() = default;

  Status count_devices(std::int32_t* count, Message* message) noexcept final {
    return guard(message, [&] { return *count = do_count_devices(), Status::ok; });
  }
  Status open_device(std::int32_t index, IDevice** device, Message* message) noexcept final {
    return guard(message, [&] { return *device = do_open_device(index), Status::ok; });
  }

 protected:
  IHost& host() const { return *host_; }

 private:
  /// Throw to tell users why there are none.
  virtual std::int32_t do_count_devices() { return 1; }

  /// The device is never destroyed.
  virtual IDevice* do_open_device(std::int32_t index) = 0;

  IHost* host_;
};

/// A backend with one device, which is default-constructed when a program first asks for it.
template <class DeviceType>
class OneDevice final : public Backend {
 public:
  using Backend::Backend;

 private:
  IDevice* do_open_device(std::int32_t /*index*/) override {
    auto device = std::make_unique<DeviceType>();
    if (std::is_base_of_v<IStreams, DeviceType> && extension_of<IStreams>(*device) == nullptr) {
      throw std::logic_error(
          "it derives from Streams, so its constructor must call offer<IStreams>(*this)");
    }
    return device.release();
  }
};

/// The descriptor of a backend that is constructed from an `IHost&`. A program that has the backend
/// linked in passes this to `DeviceRegistry::register_backend`.
template <class BackendType>
constexpr PluginDescriptor describe(const char* name) {
  PluginDescriptor descriptor;
  descriptor.name = name;
  descriptor.attach = [](IHost* host, Message* message) noexcept {
    return guard(message, [&] { return host->register_backend(new BackendType(*host), message); });
  };
  return descriptor;
}

}  // namespace tenon::plugin

/// Defines a plugin's entry. Use it once, outside any namespace.
#define TENON_PLUGIN(name, BackendType)                                              \
  extern "C" TENON_EXPORT const ::tenon::PluginDescriptor* tenon_plugin_entry() {    \
    static constexpr auto descriptor = ::tenon::plugin::describe<BackendType>(name); \
    return &descriptor;                                                              \
  }
