// Folders, for the core and io. When memory runs out, libstdc++ ends the process in
// `directory_iterator`, and in `/` after a path that ends with one.
#pragma once

#include <dirent.h>

#include <cerrno>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <system_error>

namespace tenon::platform {

/// Without a final '/', so that a name can be appended.
inline std::filesystem::path folder_path(const std::filesystem::path& folder) {
  return folder.has_filename() ? folder : folder.parent_path();
}

/// The names in `folder`, less "." and "..". Sets `error` if it cannot be read.
inline std::set<std::string> list_folder(const std::filesystem::path& folder,
                                         std::error_code& error) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  error.assign(listing ? 0 : errno, std::generic_category());
  std::set<std::string> names;
  if (!listing) return names;
  while (const dirent* entry = ::readdir(listing.get())) names.insert(entry->d_name);
  names.erase(".");
  names.erase("..");
  return names;
}

}  // namespace tenon::platform
