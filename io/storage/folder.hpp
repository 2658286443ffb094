#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "errors.hpp"
#include "platform/path.hpp"

namespace tenon::io {

using platform::folder_path;

inline std::set<std::string> names_in(const std::filesystem::path& folder) {
  std::error_code error;
  std::set<std::string> names = platform::list_folder(folder.empty() ? "." : folder, error);
  if (error) throw std::system_error(error, label_of(folder) + ": cannot list the folder");
  return names;
}

/// A dangling link counts.
inline bool is_present(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::exists(std::filesystem::symlink_status(path, absent));
}

}  // namespace tenon::io
