#include "registry/plugin_files.hpp"

#include <boost/dll/library_info.hpp>
#include <fstream>

#include "platform/library.hpp"
#include "platform/path.hpp"
#include "platform/process.hpp"
#include "platform/system.hpp"
#include "support/errors.hpp"
#include "tenon/text.hpp"

namespace tenon::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "libtenon-";
constexpr std::string_view suffix = platform::plugin_suffix;

bool is_plugin_name(std::string_view name) {
  return name.starts_with(prefix) && name.ends_with(suffix);
}

const fs::path& core_library_folder() noexcept {
  static const fs::path* const folder = [] {
    std::error_code ignored;
    const fs::path library = platform::file_of_code(&prefix);
    return new fs::path(fs::canonical(library, ignored).parent_path());
  }();
  return *folder;
}

// The loader may know the library by a relative path, so resolve it before the program can chdir.
[[maybe_unused]] const fs::path& resolved_at_load = core_library_folder();

/// The loader maps what the headers promise, so a file that is cut short would raise SIGBUS.
void require_whole_library(const fs::path& file) {
  std::error_code error;
  if (!fs::is_regular_file(file, error)) {
    if (!error) fail<std::runtime_error>("it is not a regular file");
    if (fs::is_symlink(fs::symlink_status(file))) {
      fail<std::runtime_error>("it is a link that leads nowhere: {}", error.message());
    }
    fail<std::runtime_error>("{}", error.message());
  }
  if (!std::ifstream(file)) fail<std::runtime_error>("the file cannot be read");
  try {
    boost::dll::library_info(file).sections();
  } catch (const std::ios_base::failure&) {
    fail<std::runtime_error>("the file is cut short or damaged");
  } catch (const std::runtime_error& refusal) {
    fail<std::runtime_error>("it is not a shared library for this system: {}", refusal.what());
  }
}

platform::Library load_library(const fs::path& file) try {
  return platform::Library::open(file);
} catch (const std::runtime_error& reason) {
  fail<std::runtime_error>("the loader says {}", quote(reason.what()));
}

}  // namespace

std::vector<fs::path> default_plugin_folders() {
  std::vector<fs::path> folders;
  for (const fs::path& entry : platform::trusted_folders("TENON_PLUGIN_PATH")) {
    std::error_code error;
    fs::path folder = fs::absolute(entry, error);
    if (!error) folders.push_back(std::move(folder));
  }
  if (!core_library_folder().empty()) folders.push_back(core_library_folder() / "tenon/backends");
  return folders;
}

std::vector<fs::path> plugin_files_in(const fs::path& folder) {
  std::error_code error;
  const std::set<std::string> names = platform::list_folder(folder, error);
  if (error) {
    fail<std::runtime_error>("cannot read the plugin folder {}: {}",
                             quote(platform::path_text(folder)), error.message());
  }
  const fs::path base = fs::absolute(platform::folder_path(folder));
  std::vector<fs::path> files;
  for (const std::string& name : names) {
    if (is_plugin_name(name)) files.push_back(base / platform::path_of(name));
  }
  return files;
}

std::string plugin_name_of(const fs::path& file) {
  std::string name = platform::path_text(file.filename());
  if (!is_plugin_name(name)) return name;
  return name.substr(prefix.size(), name.size() - prefix.size() - suffix.size());
}

const PluginDescriptor& open_plugin(const fs::path& file) {
  require_whole_library(file);
  // Even a refused plugin stays loaded: its constructors have run.
  const auto entry =
      load_library(file).optional_function<const PluginDescriptor* (*)()>(plugin_entry_name);
  if (entry == nullptr) {
    fail<std::runtime_error>("it does not export {}; define it with TENON_PLUGIN",
                             plugin_entry_name);
  }
  const PluginDescriptor* descriptor = entry();
  if (descriptor == nullptr) fail<std::runtime_error>("its entry returned no descriptor");
  return *descriptor;
}

}  // namespace tenon::detail
