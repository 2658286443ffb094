// What the POSIX files share, and what they need from linux/ or macos/.
#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <string>
#include <system_error>

#include "platform/file.hpp"

namespace tenon::platform {

inline int descriptor_of(const Handle& handle) noexcept { return static_cast<int>(handle.get()); }

/// For the result of a call that returns -1 and sets errno.
inline std::error_code error_of(std::intptr_t result) noexcept {
  return result < 0 ? std::error_code(errno, std::generic_category()) : std::error_code();
}

inline FileStatus::Kind kind_of(const struct stat& status) noexcept {
  if (S_ISREG(status.st_mode)) return FileStatus::Kind::regular;
  return S_ISDIR(status.st_mode) ? FileStatus::Kind::folder : FileStatus::Kind::other;
}

/// The kernel applies the umask to a new file. A replacement is private until it is complete.
inline mode_t creation_mode(bool is_replacement) noexcept { return is_replacement ? 0600 : 0666; }

/// Empty if the file has none.
std::string access_list_of(const std::filesystem::path& file);

/// Replaces the list that a new file took from its folder, and returns whether it could.
bool set_access_list(int descriptor, const std::string& list) noexcept;

/// As `renameat`, unless `to` exists. Fails with EINVAL or ENOTSUP if the file system cannot.
int rename_exclusively(int folder, const char* from, const char* to) noexcept;

/// As `fsync`, through the disk's own cache too.
int sync_to_disk(int descriptor) noexcept;

/// Counts the libraries in the order of their loading, up to any that holds `code`.
std::size_t libraries_before(const void* code);

bool is_main_thread() noexcept;

/// As `secure_getenv`.
const char* variable_unless_privileged(const char* name) noexcept;

}  // namespace tenon::platform
