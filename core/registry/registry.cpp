#include "tenon/registry.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "platform/path.hpp"
#include "registry/backend_entry.hpp"
#include "registry/plugin_files.hpp"
#include "support/errors.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace tenon {
namespace {

namespace fs = std::filesystem;
using detail::BackendEntry;
using detail::fail;

struct DeviceName {
  std::string backend;
  int index = 0;
};

DeviceName parse_device_name(std::string_view name) {
  const std::size_t colon = name.find(':');
  DeviceName parsed{detail::lower_case(name.substr(0, colon))};
  bool valid = !parsed.backend.empty();
  if (colon != std::string_view::npos) {
    const char* const end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + colon + 1, end, parsed.index);
    valid &= error == std::errc() && stop == end && parsed.index >= 0 && parsed.backend != "auto";
  }
  if (!valid) {
    fail(R"(device {}: expected a name such as "cpu", "cuda:0" or "auto")", quote(name));
  }
  return parsed;
}

/// A vendor's own API gets more from a card than Vulkan does, and Vulkan more than OpenCL.
int rank_for_auto(const BackendEntry* entry) {
  return entry->name() == "opencl" ? 2 : entry->name() == "vulkan" ? 1 : 0;
}

}  // namespace

class DeviceRegistry::State {
 public:
  BackendEntry& load_file(const fs::path& file) {
    const std::lock_guard guard(loading_);
    for (BackendEntry* entry : entries()) {
      std::error_code ignored;
      if (entry->is_attached() && fs::equivalent(platform::path_of(entry->path()), file, ignored))
        return *entry;
    }
    return add(
        detail::plugin_name_of(file),
        platform::path_text(file), [&]() -> auto& { return detail::open_plugin(file); });
  }

  void load_folder(const fs::path& folder) {
    const std::lock_guard guard(loading_);
    for (const fs::path& file : detail::plugin_files_in(folder)) load_file(file);
    folders_.push_back(quote(platform::path_text(folder)));
  }

  /// Keeps an entry whether or not the plugin is accepted.
  BackendEntry& add(std::string name, std::string path,
                    const std::function<const PluginDescriptor&()>& describe) {
    const std::lock_guard guard(loading_);
    BackendEntry& entry = storage_.emplace_back(std::move(name), std::move(path), [this] {
      discover();
      return find({std::string(detail::host_backend)});
    });
    try {
      const PluginDescriptor& descriptor = describe();
      detail::check_descriptor(descriptor);
      if (const BackendEntry* first = attached(descriptor.name)) {
        fail<std::runtime_error>("the name {} is already taken by {}", quote(descriptor.name),
                                 first->path().empty() ? "the program" : quote(first->path()));
      }
      entry.rename(descriptor.name);
      entry.attach(descriptor);
      entry.log(LogLevel::debug, ("registered " + quote(entry.path())).c_str());
    } catch (const std::bad_alloc& error) {
      // Nothing works without the host, so it is not refused for a lack that may pass.
      if (entry.name() == detail::host_backend) throw;
      entry.set_problem(fmt::format("memory ran out, or the file is damaged: {}", error.what()));
    } catch (const std::exception& error) {
      entry.set_problem(error.what());
    }
    const std::lock_guard publish(lock_);
    entries_.push_back(&entry);
    return entry;
  }

  void discover() {
    if (discovered_) return;
    const std::lock_guard guard(loading_);
    if (discovered_) return;
    for (const fs::path& folder : detail::default_plugin_folders()) {
      try {
        load_folder(folder);
      } catch (const std::runtime_error& error) {
        detail::log(LogLevel::info, error.what());
        std::error_code ignored;
        const bool is_file = fs::is_regular_file(folder, ignored);
        folders_.push_back(quote(platform::path_text(folder)) +
                           (is_file ? " (a file; name its folder)" : " (unreadable)"));
      }
    }
    discovered_ = true;
  }

  std::vector<BackendEntry*> entries() {
    const std::lock_guard guard(lock_);
    return entries_;
  }

  std::vector<Device> open_devices() {
    const std::lock_guard guard(lock_);
    return open_;
  }

  /// Throws the reason.
  Device find(const DeviceName& name) {
    for (const Device device : open_devices()) {
      if (device.backend() == name.backend && device.index() == name.index) return device;
    }
    BackendEntry* const entry = attached(name.backend);
    if (entry == nullptr) throw std::runtime_error(why_absent(name.backend));
    const int count = entry->device_count();
    if (count == 0) fail<std::runtime_error>("its backend loaded, but {}", entry->status().problem);
    if (name.index >= count) {
      fail<std::runtime_error>("its backend has only {} device{}", count, count == 1 ? "" : "s");
    }
    const Device device(entry->open(name.index));
    const std::lock_guard guard(lock_);
    if (std::find(open_.begin(), open_.end(), device) == open_.end()) open_.push_back(device);
    return device;
  }

  /// Opens the devices of `backends` in order, and returns the first that `stops` accepts.
  std::optional<Device> open_until(const std::vector<BackendEntry*>& backends,
                                   const std::function<bool(Device)>& stops) {
    for (BackendEntry* entry : backends) {
      for (int index = 0; index < entry->device_count(); ++index) {
        try {
          if (const Device device = find({entry->name(), index}); stops(device)) return device;
        } catch (const std::runtime_error&) {
          // The entry keeps the reason.
        }
      }
    }
    return std::nullopt;
  }

  /// Opens none: that would take some of each GPU's memory.
  std::string available() {
    std::vector<std::string> names;
    for (BackendEntry* entry : entries()) {
      for (int index = 0; index < entry->device_count(); ++index) {
        if (!entry->has_failed_to_open(index))
          names.push_back(fmt::format("{}:{}", entry->name(), index));
      }
    }
    return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
  }

  BackendEntry* attached(std::string_view name) {
    for (BackendEntry* entry : entries()) {
      if (entry->is_attached() && entry->name() == name) return entry;
    }
    return nullptr;
  }

 private:
  std::string why_absent(const std::string& backend) {
    for (BackendEntry* entry : entries()) {
      if (detail::lower_case(entry->name()) != backend) continue;
      return fmt::format("found {} but could not load it: {}",
                         entry->path().empty() ? "it in the program" : quote(entry->path()),
                         entry->status().problem);
    }
    for (BackendEntry* entry : entries()) {
      if (!entry->is_attached() || detail::plugin_name_of(entry->path()) != backend) continue;
      return fmt::format("{} loaded, but its TENON_PLUGIN names it {}", quote(entry->path()),
                         quote(entry->name()));
    }
    const std::lock_guard guard(loading_);
    return fmt::format("no backend has that name; looked for {} in {}",
                       quote("libtenon-" + backend + ".so"), fmt::join(folders_, ", "));
  }

  // Held while plugins load. Looking up a device that is open never takes it.
  std::recursive_mutex loading_;
  std::list<BackendEntry> storage_;
  std::vector<std::string> folders_;
  std::atomic<bool> discovered_{false};

  detail::LeafLock lock_;
  std::vector<BackendEntry*> entries_;
  std::vector<Device> open_;
};

DeviceRegistry::DeviceRegistry() : state_(new State) {}

DeviceRegistry& DeviceRegistry::instance() {
  static auto* const registry = new DeviceRegistry;
  return *registry;
}

void DeviceRegistry::add_plugin_folder(const std::string& folder) {
  state_->load_folder(platform::path_of(folder));
}

void DeviceRegistry::load_plugin(const std::string& file) {
  if (file.empty()) fail("load_plugin: the file name is empty");
  BackendEntry& entry = state_->load_file(fs::absolute(platform::path_of(file)));
  if (!entry.is_attached()) {
    fail<std::runtime_error>("could not load {}: {}", quote(file), entry.status().problem);
  }
}

void DeviceRegistry::register_backend(const PluginDescriptor& descriptor) {
  BackendEntry& entry = state_->add(
      descriptor.name != nullptr ? descriptor.name : "", "", [&]() -> auto& { return descriptor; });
  if (!entry.is_attached()) {
    fail<std::runtime_error>("could not register {}: {}", quote(entry.name()),
                             entry.status().problem);
  }
}

Device DeviceRegistry::device(std::string_view name) {
  DeviceName parsed = parse_device_name(name);
  state_->discover();
  if (parsed.backend == "auto") {
    std::vector<BackendEntry*> backends = state_->entries();
    std::ranges::stable_sort(backends, {}, rank_for_auto);
    for (const DeviceKind kind : {DeviceKind::gpu, DeviceKind::accelerator}) {
      // Opening a GPU takes some of its memory, so those after the first are left alone.
      const auto suits = [&](Device device) { return device.properties().kind == kind; };
      if (const std::optional<Device> found = state_->open_until(backends, suits)) return *found;
    }
    parsed.backend = detail::host_backend;
  }
  try {
    return state_->find(parsed);
  } catch (const std::runtime_error& error) {
    fail<std::runtime_error>("device {}: {}. Available: {}", quote(name), error.what(),
                             state_->available());
  }
}

std::vector<Device> DeviceRegistry::devices() {
  state_->discover();
  std::vector<Device> all;
  state_->open_until(state_->entries(),
                     [&](Device device) { return all.push_back(device), false; });
  return all;
}

int DeviceRegistry::device_count(std::string_view backend) {
  state_->discover();
  BackendEntry* const entry = state_->attached(detail::lower_case(backend));
  return entry != nullptr ? entry->device_count() : 0;
}

std::vector<Device> DeviceRegistry::open_devices() { return state_->open_devices(); }

std::vector<PluginStatus> DeviceRegistry::plugins() {
  state_->discover();
  std::vector<PluginStatus> plugins;
  for (BackendEntry* entry : state_->entries()) plugins.push_back(entry->status());
  return plugins;
}

}  // namespace tenon
