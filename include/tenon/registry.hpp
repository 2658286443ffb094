// Finding and loading backends.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tenon/device.hpp"
#include "tenon/export.hpp"
#include "tenon/plugin/backend.hpp"

namespace tenon {

/// What became of one plugin.
struct PluginStatus {
  std::string name;  ///< Its own, or else the NAME of libtenon-NAME.so.
  std::string path;  ///< Empty for a backend that is linked in.
  /// Why it was refused or, once its driver has been started, why a device is missing. Else empty.
  std::string problem;
};

/// The process's backends. Thread-safe, and never destroyed.
///
/// At the first lookup it loads each libtenon-NAME.so in the folders of `TENON_PLUGIN_PATH`, then
/// in `tenon/backends` beside the core library. The first plugin of a name wins, so what a program
/// adds before that lookup comes first. A bad plugin stops nothing else.
class TENON_API DeviceRegistry {
 public:
  static DeviceRegistry& instance();

  DeviceRegistry(const DeviceRegistry&) = delete;
  DeviceRegistry& operator=(const DeviceRegistry&) = delete;

  /// Loads the plugins in `folder` now. Throws only if the folder cannot be read.
  void add_plugin_folder(const std::string& folder);

  /// Loads one file, and throws if it is refused. A file that has loaded is not loaded again.
  void load_plugin(const std::string& file);

  /// Adds a backend that is linked into the program, and throws if it is refused.
  void register_backend(const PluginDescriptor& descriptor);

  /// See `tenon::device`, `tenon::devices` and `tenon::device_count`.
  Device device(std::string_view name);
  std::vector<Device> devices();
  int device_count(std::string_view backend);

  /// Those that have been used so far. Starts no driver.
  std::vector<Device> open_devices();

  /// In the order met, refused ones included. Starts no driver.
  std::vector<PluginStatus> plugins();

 private:
  class State;
  DeviceRegistry();
  ~DeviceRegistry() = default;

  State* state_;
};

}  // namespace tenon
