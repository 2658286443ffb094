#include "platform/path.hpp"

#include <dirent.h>
#include <fnmatch.h>

#include <cerrno>
#include <memory>

namespace tenon::platform {

std::string path_text(const std::filesystem::path& path) { return path.native(); }

std::filesystem::path path_of(std::string_view text) { return text; }

std::set<std::string> list_folder(const std::filesystem::path& folder, std::error_code& error) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  error.assign(listing ? 0 : errno, std::generic_category());
  std::set<std::string> names;
  if (!listing) return names;
  while (const dirent* entry = ::readdir(listing.get())) names.insert(entry->d_name);
  names.erase(".");
  names.erase("..");
  return names;
}

bool matches_glob(const char* pattern, const std::string& text) {
  return ::fnmatch(pattern, text.c_str(), 0) == 0;
}

}  // namespace tenon::platform
