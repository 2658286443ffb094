#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "storage/descriptor.hpp"

namespace tenon::io {

/// A new file that takes the place of `path` in one step, at `commit`, or else leaves no trace.
///
/// A symbolic link at `path` is replaced, not followed: model caches link many snapshots to one
/// blob that is named by its hash, and writing through the link would corrupt them all.
class AtomicFile {
 public:
  enum class Draft {
    unnamed,  ///< Not even a kill leaves it behind. Named, on file systems that lack O_TMPFILE.
    named,
  };

  explicit AtomicFile(const std::filesystem::path& path, Draft draft = Draft::unnamed);
  ~AtomicFile();

  /// Threads may write different ranges at once.
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;

  /// Returns once the data and the name are on disk.
  void commit();

 private:
  void inspect_target(const std::filesystem::path& path);
  bool open_unnamed(mode_t mode);
  std::string descriptor_path() const;
  void inherit_permissions() const;

  std::string label_;
  std::string name_;
  std::string draft_name_;  // Empty while the draft has no name of its own.
  std::optional<struct stat> replaced_;
  Descriptor folder_;
  Descriptor file_;
};

}  // namespace tenon::io
