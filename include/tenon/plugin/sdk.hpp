// Base classes with which a backend, or a memory resource of your own, is ordinary throwing C++.
// Header-only: a plugin does not link the core.
#pragma once

#include <cstdint>

#include "tenon/plugin/backend.hpp"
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

 private:
  virtual void do_upload(const ByteJob& job) = 0;
  virtual void do_download(const ByteJob& job) = 0;

  /// Return false to have the core do the job on the host.
  virtual bool try_copy(const CopyJob& /*job*/) { return false; }
  virtual bool try_fill(const FillJob& /*job*/) { return false; }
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

  void* extension(const char* /*name*/, std::uint32_t /*version*/) noexcept override {
    return nullptr;
  }

 private:
  /// A device that finishes each call before it returns has nothing to wait for.
  virtual void do_synchronize() {}

  DeviceProperties properties_;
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
  extern "C" __attribute__((visibility("default"))) const ::tenon::PluginDescriptor* \
  tenon_plugin_entry() {                                                             \
    static constexpr auto descriptor = ::tenon::plugin::describe<BackendType>(name); \
    return &descriptor;                                                              \
  }
