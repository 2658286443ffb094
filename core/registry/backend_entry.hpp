// One backend, from its descriptor to its open devices.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "device/device_state.hpp"
#include "support/leaf_lock.hpp"
#include "tenon/registry.hpp"

namespace tenon::detail {

/// Throws unless this runtime can use the plugin. Reads nothing that another ABI may lack.
void check_descriptor(const PluginDescriptor& descriptor);

class BackendEntry final : public IHost {
 public:
  /// `open_host` is called while this backend starts, so it must ask nothing of this entry.
  BackendEntry(std::string name, std::string path, std::function<Device()> open_host);

  const std::string& name() const noexcept { return name_; }
  const std::string& path() const noexcept { return path_; }
  bool is_attached() const noexcept { return attached_; }
  PluginStatus status();

  // Until the registry publishes the entry, it calls these with the plugin's fate.
  void attach(const PluginDescriptor& descriptor);
  void rename(std::string name) { name_ = std::move(name); }
  void set_problem(const std::string& problem);

  /// Starts the driver at the first call. 0 if there is a problem.
  int device_count();

  /// Throws the reason, and keeps it as the problem.
  DeviceState& open(int index);
  bool has_failed_to_open(int index);

  Status register_backend(IBackend* backend, Message* message) noexcept override;
  void log(LogLevel level, const char* text) noexcept override;
  const char* cache_folder() noexcept override { return cache_folder_.c_str(); }
  void* extension(const char* name, std::uint32_t version) noexcept override;

 private:
  struct Opened {
    IDevice* device = nullptr;
    std::unique_ptr<DeviceState> state;
  };

  std::string name_;
  std::string path_;
  std::string cache_folder_;
  std::function<Device()> open_host_;
  IBackend* backend_ = nullptr;
  std::atomic<bool> attached_{false};

  LeafLock problem_lock_;
  std::string problem_;

  std::mutex driver_mutex_;
  std::optional<int> device_count_;
  std::map<int, Opened> devices_;
};

}  // namespace tenon::detail
