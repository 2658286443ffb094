#include "registry/backend_entry.hpp"

#include <algorithm>
#include <cstddef>
#include <filesystem>

#include "platform/path.hpp"
#include "platform/process.hpp"
#include "support/errors.hpp"
#include "support/log.hpp"
#include "tenon/plugin/errors.hpp"
#include "tenon/plugin/parallel.hpp"
#include "tenon/text.hpp"

namespace tenon::detail {

namespace {

std::string user_cache_folder() {
  std::error_code ignored;
  if (const std::string own = platform::trusted_variable("TENON_CACHE_DIR").value_or("");
      !own.empty()) {
    return platform::path_text(std::filesystem::absolute(platform::path_of(own), ignored));
  }
  const std::filesystem::path caches = platform::user_cache_folder();
  return caches.empty() ? std::string() : platform::path_text(caches / "tenon");
}

}  // namespace

void check_descriptor(const PluginDescriptor& descriptor) {
  if (descriptor.struct_size < offsetof(PluginDescriptor, attach) || descriptor.name == nullptr) {
    fail<std::runtime_error>("its descriptor is too short to have a name");
  }
  const std::string_view name = descriptor.name;
  if (descriptor.abi_major != abi_major || descriptor.abi_minor > abi_minor) {
    fail<std::runtime_error>("plugin {} needs ABI {}.{}; this runtime provides {}.{}", quote(name),
                             descriptor.abi_major, descriptor.abi_minor, abi_major, abi_minor);
  }
  if (name.empty() || name.size() > 64 || name == "auto" ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string_view::npos) {
    fail<std::runtime_error>(
        "{} cannot name a backend: use 1 to 64 of a-z, 0-9, '_' and '-', and not \"auto\"",
        quote(name));
  }
  constexpr std::size_t min_size = offsetof(PluginDescriptor, attach) + sizeof descriptor.attach;
  if (descriptor.struct_size < min_size || descriptor.attach == nullptr) {
    fail<std::runtime_error>("its descriptor has no attach function");
  }
}

BackendEntry::BackendEntry(std::string name, std::string path, std::function<Device()> open_host)
    : name_(std::move(name)),
      path_(std::move(path)),
      cache_folder_(user_cache_folder()),
      open_host_(std::move(open_host)) {}

PluginStatus BackendEntry::status() {
  const std::lock_guard guard(problem_lock_);
  return {name_, path_, problem_};
}

void BackendEntry::set_problem(const std::string& problem) {
  if (!problem.empty())
    detail::log(LogLevel::info, fmt::format("plugin {}: {}", quote(name_), problem));
  const std::lock_guard guard(problem_lock_);
  problem_ = problem;
}

void BackendEntry::attach(const PluginDescriptor& descriptor) {
  plugin::Reply reply;
  const Status status = descriptor.attach(this, reply.message());
  if (status == Status::out_of_memory) reply.raise(status);
  if (status != Status::ok) fail<std::runtime_error>("it failed to register: {}", reply.text());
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

void* BackendEntry::extension(const char* name, std::uint32_t version) noexcept try {
  const bool is_offered =
      attached_ && name_ != host_backend && std::string_view(name) == IParallel::interface_name;
  return is_offered ? open_host_().as_interface().extension(name, version) : nullptr;
} catch (const std::exception&) {
  return nullptr;
}

int BackendEntry::device_count() {
  if (!attached_) return 0;
  const std::lock_guard guard(driver_mutex_);
  if (device_count_) return *device_count_;
  plugin::Reply reply;
  std::int32_t count = 0;
  const Status status = backend_->count_devices(&count, reply.message());
  if (status != Status::ok || count < 0) count = 0;
  if (status != Status::out_of_memory) device_count_ = count;
  set_problem(status != Status::ok ? "it could not list its devices: " + reply.text()
              : count == 0         ? "it has no devices"
                                   : "");
  return count;
}

DeviceState& BackendEntry::open(int index) {
  const std::lock_guard guard(driver_mutex_);
  Opened& opened = devices_[index];
  if (opened.state) return *opened.state;
  try {
    if (opened.device == nullptr) {
      plugin::Reply reply;
      IDevice* device = nullptr;
      const Status status = backend_->open_device(index, &device, reply.message());
      if (status != Status::ok || device == nullptr) reply.raise(status);
      opened.device = device;
    }
    opened.state = std::make_unique<DeviceState>(name_, index, *opened.device);
  } catch (const std::exception& error) {
    const std::string problem = fmt::format("{}:{} did not open: {}", name_, index, error.what());
    set_problem(problem);
    throw std::runtime_error(problem);
  }
  const auto is_open = [](const auto& each) { return each.second.state != nullptr; };
  if (std::ranges::all_of(devices_, is_open)) set_problem("");
  return *opened.state;
}

bool BackendEntry::has_failed_to_open(int index) {
  const std::lock_guard guard(driver_mutex_);
  const auto found = devices_.find(index);
  return found != devices_.end() && !found->second.state;
}

}  // namespace tenon::detail
