// What an atomic save needs of a folder: new files, changes of name, permissions and a lock.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

#include "platform/file.hpp"

namespace tenon::platform {

/// Who may use a file, so that its replacement can be given the same.
struct Permissions {
  std::uint32_t mode = 0;  ///< These three are not used on Windows.
  std::uint32_t owner = 0;
  std::uint32_t group = 0;
  std::string access_list;  ///< In the system's own form. Empty if there is none.
};

/// A file that a save is about to replace.
struct Predecessor {
  FileStatus::Kind kind = FileStatus::Kind::other;
  /// Why the caller may not write it, which a rename would get round. A link is never protected.
  std::error_code protection;
  Permissions permissions;
};

/// Nothing if `path` leads nowhere, which is no error.
std::optional<Predecessor> inspect_predecessor(const std::filesystem::path& path,
                                               std::error_code& error);

/// Completes the permissions of a file that was created with them, as far as the caller may.
void grant(const File& file, const Permissions& permissions) noexcept;

/// An open folder. Its functions take the names of files in it.
class Folder {
 public:
  Folder(const std::filesystem::path& path, std::error_code& error);

  /// A dangling link counts.
  bool has(const std::string& name) const;

  /// A new file, to read and write. It has the usual permissions if `permissions` is null, and
  /// until `grant` is otherwise open to nobody whom they exclude.
  File create(const std::string& name, const Permissions* permissions,
              std::error_code& error) const;

  /// The same, for a file that even a kill does not leave behind until `keep` names it. Not open if
  /// the file system has no such files.
  File create_unnamed(const Permissions* permissions) const;
  [[nodiscard]] std::error_code keep(const File& unnamed, const std::string& name) const;

  /// Each is one step, and changes nothing if it fails. `rename` fails if `to` exists. Those who
  /// have a replaced file open or mapped keep its old contents.
  [[nodiscard]] std::error_code rename(const std::string& from, const std::string& to) const;
  [[nodiscard]] std::error_code replace(const std::string& from, const std::string& to) const;
  [[nodiscard]] std::error_code link(const std::string& from, const std::string& to) const noexcept;

  /// A name that is gone already is no error.
  [[nodiscard]] std::error_code remove(const std::string& name) const noexcept;

  /// Returns once its names are on disk.
  [[nodiscard]] std::error_code sync() const;

 private:
  friend class FolderLock;

  Handle handle_;               // POSIX.
  std::filesystem::path path_;  // Windows, which has no calls relative to an open folder.
};

/// Excludes other threads and processes, where the file system has locks. A kill releases it.
class FolderLock {
 public:
  FolderLock() = default;
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  /// False if another holds it, or with `error` set.
  bool try_lock(const Folder& folder, std::error_code& error);

 private:
  Handle handle_;
};

}  // namespace tenon::platform
