// Two things that libstdc++ does too, but ends the process in when memory runs out.
#pragma once

#include <dirent.h>

#include <filesystem>
#include <memory>
#include <set>
#include <string>

#include "errors.hpp"

namespace tenon::io {

/// Without a final '/', so that a name can be appended.
inline std::filesystem::path folder_path(const std::filesystem::path& folder) {
  return folder.has_filename() ? folder : folder.parent_path();
}

inline std::set<std::string> names_in(const std::filesystem::path& folder) {
  const std::string label = label_of(folder);
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  if (!listing) fail_with_errno(label, "list the folder");
  std::set<std::string> names;
  while (const dirent* entry = ::readdir(listing.get())) names.insert(entry->d_name);
  return names;
}

}  // namespace tenon::io
