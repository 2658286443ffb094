#include "registry/plugin_files.hpp"

#include <dlfcn.h>

#include <boost/dll/library_info.hpp>
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#include <cstdlib>
#include <list>
#include <sstream>

#include "platform/folder.hpp"
#include "support/errors.hpp"
#include "tenon/text.hpp"

namespace tenon::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "libtenon-";
constexpr std::string_view suffix = ".so";

bool is_plugin_name(std::string_view name) {
  return name.starts_with(prefix) && name.ends_with(suffix);
}

const fs::path& core_library_folder() noexcept {
  static const fs::path* const folder = [] {
    std::error_code ignored;
    const fs::path library = boost::dll::symbol_location(prefix, ignored);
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

}  // namespace

std::vector<fs::path> default_plugin_folders() {
  std::vector<fs::path> folders;
  const char* const variable = secure_getenv("TENON_PLUGIN_PATH");
  std::istringstream entries(variable != nullptr ? variable : "");
  // Unlike in PATH, an empty entry does not mean the working directory.
  for (std::string entry; std::getline(entries, entry, ':');) {
    std::error_code error;
    fs::path folder = fs::absolute(entry, error);
    if (!entry.empty() && !error) folders.push_back(std::move(folder));
  }
  if (!core_library_folder().empty()) folders.push_back(core_library_folder() / "tenon/backends");
  return folders;
}

std::vector<fs::path> plugin_files_in(const fs::path& folder) {
  std::error_code error;
  const std::set<std::string> names = platform::list_folder(folder, error);
  if (error) {
    fail<std::runtime_error>("cannot read the plugin folder {}: {}", quote(folder.string()),
                             error.message());
  }
  const fs::path base = fs::absolute(platform::folder_path(folder));
  std::vector<fs::path> files;
  for (const std::string& name : names) {
    if (is_plugin_name(name)) files.push_back(base / name);
  }
  return files;
}

std::string plugin_name_of(const fs::path& file) {
  std::string name = file.filename().string();
  if (!is_plugin_name(name)) return name;
  return name.substr(prefix.size(), name.size() - prefix.size() - suffix.size());
}

const PluginDescriptor& open_plugin(const fs::path& file) {
  require_whole_library(file);
  // Even a refused plugin stays loaded: its constructors have run. The registry serialises calls.
  static auto& libraries = *new std::list<boost::dll::shared_library>;
  boost::dll::shared_library& library = libraries.emplace_back();
  std::error_code error;
  library.load(file, error, boost::dll::load_mode::rtld_now | boost::dll::load_mode::rtld_local);
  if (error) {
    const char* const reason = dlerror();
    fail<std::runtime_error>("the loader says {}",
                             quote(reason != nullptr ? reason : error.message()));
  }
  if (!library.has(plugin_entry_name)) {
    fail<std::runtime_error>("it does not export {}; define it with TENON_PLUGIN",
                             plugin_entry_name);
  }
  const PluginDescriptor* descriptor = library.get<const PluginDescriptor*()>(plugin_entry_name)();
  if (descriptor == nullptr) fail<std::runtime_error>("its entry returned no descriptor");
  return *descriptor;
}

}  // namespace tenon::detail
