#include "platform/process.hpp"

#include <sstream>

#include "platform/path.hpp"
#include "platform/system.hpp"

namespace tenon::platform {

std::vector<std::filesystem::path> trusted_folders(const char* name) {
  std::vector<std::filesystem::path> folders;
  std::istringstream entries(trusted_variable(name).value_or(""));
  for (std::string entry; std::getline(entries, entry, list_separator);) {
    if (!entry.empty()) folders.push_back(path_of(entry));
  }
  return folders;
}

std::filesystem::path user_cache_folder() {
  const auto below = [](const char* variable, const char* rest) {
    const std::filesystem::path base = path_of(trusted_variable(variable).value_or(""));
    if (!base.is_absolute()) return std::filesystem::path();
    return *rest == '\0' ? folder_path(base) : folder_path(base) / rest;
  };
  if (this_system == System::windows) return below("LOCALAPPDATA", "");
  if (std::filesystem::path named = below("XDG_CACHE_HOME", ""); !named.empty()) return named;
  return below("HOME", this_system == System::macos ? "Library/Caches" : ".cache");
}

}  // namespace tenon::platform
