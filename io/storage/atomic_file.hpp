#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "platform/folder.hpp"
#include "storage/source.hpp"

namespace tenon::io {

/// The open folder of a checkpoint that is being written. `label` names the checkpoint.
class Directory {
 public:
  Directory(std::string label, const std::filesystem::path& path);

  const std::string& label() const noexcept { return label_; }
  const std::filesystem::path& path() const noexcept { return path_; }
  const platform::Folder& folder() const noexcept { return folder_; }

  /// A dangling link counts.
  bool has(const std::string& name) const;
  /// The error, unless the name is gone.
  std::error_code remove(const std::string& name) const noexcept;
  /// Gives a file a second name, and returns whether the file system could.
  bool link(const std::string& name, const std::string& new_name) const noexcept;
  /// Returns once its names are on disk.
  void sync() const;

 private:
  std::string label_;
  std::filesystem::path path_;
  platform::Folder folder_;
};

/// Makes the saves to one folder take turns, across threads and processes, where the file system
/// has locks. Its holder must not wait for the cpu's threads, which may be waiting for the lock.
class FolderLock {
 public:
  /// Calls `while_waiting` now and then, which may throw to give up.
  FolderLock(const Directory& folder, const std::function<void()>& while_waiting);

 private:
  platform::FolderLock lock_;
};

/// The permissions of the file `name`, if there is one. Throws unless it is a regular file that the
/// caller may write, or a link to a regular file.
std::optional<platform::Permissions> require_replaceable(const Directory& folder,
                                                         const std::string& name);

/// A new file that gets its name in one step, once it is on disk, or else leaves no trace.
///
/// A symbolic link of that name is replaced, not followed: model caches link many snapshots to one
/// blob that is named by its hash, and writing through the link would corrupt them all.
class AtomicFile {
 public:
  enum class TempFile {
    unnamed,  ///< Not even a kill leaves it behind. Named, where the file system needs that.
    named,
  };

  /// If `folder` has a file named `predecessor`, it must be replaceable, and the new file gets its
  /// permissions.
  AtomicFile(const Directory& folder, const std::string& predecessor,
             TempFile kind = TempFile::unnamed);
  ~AtomicFile();

  /// Says that it will have this many bytes. A hint: if there is no room, `write` throws.
  void reserve(std::uint64_t bytes) const;

  /// Threads may write different ranges at once.
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;

  /// What has been written so far. It stays readable when this is gone.
  Source reopen(std::string label) const;

  /// Ends the writing, and returns once the data is on disk.
  void sync();
  /// Syncs, and frees the descriptor. The file then has a temporary name.
  void close();

  /// Each of these closes and names the file. The name is on disk once the folder is synced.
  void replace(const std::string& name);
  void add(const std::string& name);  ///< Throws if the name is taken.

 private:
  const Directory& folder_;
  const std::string& label_;
  std::string temp_name_;  // Empty while the file has no name of its own.
  std::optional<platform::Permissions> inherited_;
  platform::File file_;
  bool is_synced_ = false;
};

}  // namespace tenon::io
