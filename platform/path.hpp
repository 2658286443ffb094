// Paths as text. Tenon's strings are UTF-8 on Windows, whatever the program's code page, and are
// the name's own bytes elsewhere.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <system_error>

namespace tenon::platform {

std::string path_text(const std::filesystem::path& path);
std::filesystem::path path_of(std::string_view text);

/// Without a final '/', so that a name can be appended. When memory runs out, libstdc++ ends the
/// process in `/` after a path that ends with one.
inline std::filesystem::path folder_path(const std::filesystem::path& folder) {
  return folder.has_filename() ? folder : folder.parent_path();
}

/// The names in `folder`, less "." and "..". Sets `error` if it cannot be read. libstdc++'s
/// `directory_iterator` would end the process when memory runs out.
std::set<std::string> list_folder(const std::filesystem::path& folder, std::error_code& error);

/// A hidden name that nothing else has.
std::string temporary_name();
bool is_temporary_name(const std::string& name);

/// Whether `text` matches a shell pattern, with `*`, `?`, `[a-z]`, `[!a-z]` and `\` to escape.
bool matches_glob(const char* pattern, const std::string& text);

}  // namespace tenon::platform
