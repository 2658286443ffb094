#include "registry/backend_entry.hpp"

#include <cstddef>
#include <cstdlib>
#include <filesystem>

#include "support/errors.hpp"
#include "support/log.hpp"
#include "tenon/plugin/errors.hpp"
#include "tenon/text.hpp"

namespace tenon::detail {

namespace {

std::string user_cache_folder() {
  const auto variable = [](const char* name) {
    const char* const value = secure_getenv(name);
    return std::filesystem::path(value != nullptr ? value : "");
  };
  std::error_code ignored;
  if (const auto own = variable("TENON_CACHE_DIR"); !own.empty()) {
    return std::filesystem::absolute(own, ignored);
  }
  if (const auto caches = variable("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "tenon";
  if (const auto home = variable("HOME"); home.is_absolute()) return home / ".cache/tenon";
  return {};
}

}  // namespace

void check_descriptor(const PluginDescriptor& descriptor) {
  if (descriptor.struct_size < offsetof(PluginDescriptor, attach) || descriptor.name == nullptr) {
    fail<std::runtime_error>("its descriptor is too short to have a name");
  }
  const std::string_view name = descriptor.name;
  const bool minor_fits =
      abi_major == 0 ? descriptor.abi_minor == abi_minor : descriptor.abi_minor <= abi_minor;
  if (descriptor.abi_major != abi_major || !minor_fits) {
    fail<std::runtime_error>("plugin {} needs ABI {}.{}; this runtime provides {}.{}", quote(name),
                             descriptor.abi_major, descriptor.abi_minor, abi_major, abi_minor);
  }
  if (name.empty() || name.size() > 64 || name == "auto" ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string_view::npos) {
    fail<std::runtime_error>(
        "{} cannot name a backend: use 1 to 64 of a-z, 0-9, '_' and '-', and not \"auto\"",
        quote(name));
  }
  if (descriptor.struct_size < sizeof descriptor || descriptor.attach == nullptr) {
    fail<std::runtime_error>("its descriptor has no attach function");
  }
}

BackendEntry::BackendEntry(std::string name, std::string path)
    : name_(std::move(name)), path_(std::move(path)), cache_folder_(user_cache_folder()) {}

PluginStatus BackendEntry::status() {
  const std::lock_guard guard(problem_lock_);
  return {name_, path_, problem_};
}

void BackendEntry::set_problem(const std::string& problem) {
  detail::log(LogLevel::info, fmt::format("plugin {}: {}", quote(name_), problem));
  const std::lock_guard guard(problem_lock_);
  problem_ = problem;
}

void BackendEntry::attach(const PluginDescriptor& descriptor) {
  plugin::Reply reply;
  if (descriptor.attach(this, reply.message()) != Status::ok) {
    fail<std::runtime_error>("it failed to register: {}", reply.text());
  }
  if (backend_ == nullptr) fail<std::runtime_error>("it registered no backend");
  attached_ = true;
}

Status BackendEntry::register_backend(IBackend* backend, Message* message) noexcept {
  if (backend == nullptr || backend_ != nullptr) {
    return plugin::report(message, Status::invalid_argument, "a plugin registers one backend");
  }
  backend_ = backend;
  return Status::ok;
}

void BackendEntry::log(LogLevel level, const char* text) noexcept try {
  detail::log(level, fmt::format("{}: {}", name_, text));
} catch (const std::exception&) {
  // Only the line is lost.
}

int BackendEntry::device_count() {
  if (!attached_) return 0;
  const std::lock_guard guard(driver_mutex_);
  if (!device_count_) {
    plugin::Reply reply;
    std::int32_t count = 0;
    if (backend_->count_devices(&count, reply.message()) != Status::ok) {
      count = 0;
      set_problem("it could not list its devices: " + reply.text());
    } else if (count <= 0) {
      set_problem("it has no devices");
    }
    device_count_ = std::max(count, 0);
  }
  return *device_count_;
}

DeviceState& BackendEntry::open(int index) {
  const std::lock_guard guard(driver_mutex_);
  std::unique_ptr<DeviceState>& state = devices_[index];
  if (state) return *state;
  try {
    plugin::Reply reply;
    IDevice* device = nullptr;
    const Status status = backend_->open_device(index, &device, reply.message());
    if (status != Status::ok || device == nullptr) reply.raise(status);
    state = std::make_unique<DeviceState>(name_, index, *device);
  } catch (const std::exception& error) {
    const std::string problem = fmt::format("{}:{} did not open: {}", name_, index, error.what());
    set_problem(problem);
    throw std::runtime_error(problem);
  }
  return *state;
}

}  // namespace tenon::detail
