// How a plugin introduces itself and its devices. Every object that it hands out must live until
// the process ends: plugins are never unloaded, because tensors may outlive `main`.
#pragma once

#include <cstdint>

#include "tenon/plugin/abi.hpp"
#include "tenon/plugin/memory.hpp"
#include "tenon/plugin/transfer.hpp"

namespace tenon {

/// What the hardware is. A GPU API that runs on the processor is a `cpu`.
enum class DeviceKind : std::int32_t { cpu = 0, gpu = 1, accelerator = 2 };

struct DeviceProperties {
  std::uint32_t struct_size = sizeof(DeviceProperties);
  DeviceKind kind = DeviceKind::accelerator;
  const char* description = "";
  const char* instruction_set = "";  ///< What its kernels use, such as "avx2" or "sm_90".
  std::uint64_t memory_bytes = 0;    ///< 0: unknown.
  /// The `dtype_bit`s that the device's own `copy` and `fill` take, unless something is amiss,
  /// such as a missing compiler. It can store every dtype.
  std::uint64_t native_dtypes = 0;
  std::int32_t compute_units = 0;  ///< Threads, on the cpu.
};

class IDevice {
 public:
  /// Constant, and never null.
  virtual const DeviceProperties* properties() const noexcept = 0;

  /// Where the device's tensors live by default. Never null.
  virtual IMemoryResource* memory() noexcept = 0;

  /// Never null.
  virtual ITransferOps* transfer() noexcept = 0;

  /// Waits for all queued work, and reports a failure in it. With an `IStreams`, it is called only
  /// for a stream that was released during a capture, so a backend with no captures need not wait.
  virtual Status synchronize(Message* message) noexcept = 0;

  /// An optional interface, Tenon's or a vendor's, or null.
  virtual void* extension(const char* name, std::uint32_t version) noexcept = 0;

 protected:
  ~IDevice() = default;
};

/// Of an `IDevice` or an `IHost`.
template <class Interface>
Interface* extension_of(auto& provider) noexcept {
  return static_cast<Interface*>(
      provider.extension(Interface::interface_name, Interface::interface_version));
}

/// The core makes these calls one at a time.
class IBackend {
 public:
  /// Called first, when a device of this backend is needed: the place to start a driver. It is
  /// called again only if it ran out of memory.
  virtual Status count_devices(std::int32_t* count, Message* message) noexcept = 0;

  /// Not called again for an index that has opened.
  virtual Status open_device(std::int32_t index, IDevice** device, Message* message) noexcept = 0;

 protected:
  ~IBackend() = default;
};

enum class LogLevel : std::int32_t { trace = 0, debug = 1, info = 2, warn = 3, error = 4, off = 5 };

/// The core, as one plugin sees it. It lives until the process ends, as do its strings.
class IHost {
 public:
  /// Enters `backend` in the `DeviceRegistry` under the descriptor's name. Call it once, in
  /// `attach`.
  virtual Status register_backend(IBackend* backend, Message* message) noexcept = 0;

  virtual void log(LogLevel level, const char* text) noexcept = 0;

  /// Where this user's disposable files go, such as compiled kernels. It may not exist yet, or not
  /// be writable. Empty if there is no such place.
  virtual const char* cache_folder() noexcept = 0;

  /// An optional interface of the core, such as `IParallel`, or null. None is given during
  /// `attach`.
  virtual void* extension(const char* name, std::uint32_t version) noexcept = 0;

 protected:
  ~IHost() = default;
};

/// The core checks this before it makes any other call. Its first four fields never move.
struct PluginDescriptor {
  std::uint32_t struct_size = sizeof(PluginDescriptor);
  std::uint32_t abi_major = tenon::abi_major;
  std::uint32_t abi_minor = tenon::abi_minor;
  const char* name = nullptr;  ///< Lower-case letters, digits, '_' and '-'; at most 64.
  Status (*attach)(IHost* host, Message* message) noexcept = nullptr;
};

/// A plugin's one exported symbol is `extern "C" const PluginDescriptor* tenon_plugin_entry()`.
inline constexpr const char* plugin_entry_name = "tenon_plugin_entry";

}  // namespace tenon
