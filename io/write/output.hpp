#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "platform/path.hpp"
#include "storage/atomic_file.hpp"
#include "write/contents.hpp"
#include "write/side_files.hpp"

namespace tenon::io {

struct WriteOptions {
  std::optional<std::uint64_t> max_shard_bytes{};
  bool force = false;
  ProgressCallback progress{};
  const SideFiles* side_files = nullptr;
  /// Called once the contents have been read for the last time, before any file is replaced.
  std::function<void()> close_input{};
};

struct Written {
  std::filesystem::path path;  ///< Of the file, or the index.
  std::uint64_t bytes = 0;
  std::size_t shards = 0;
};

/// Where a checkpoint is to go. A path that ends in a slash is a folder, made if it is missing and
/// removed again if nothing is written.
class Output {
 public:
  explicit Output(const std::filesystem::path& path);

  FileFormat format() const { return format_; }
  const Directory& folder() const { return *folder_; }

  bool names_folder() const { return named_.empty(); }
  bool names_index() const {
    return !names_folder() && named_ != platform::path_text(file_.filename());
  }

  /// Writes temporary files, and then locks the folder to name them and remove the old ones.
  Written write(const IContents& contents, const WriteOptions& options) const;

 private:
  struct NewFolder {
    ~NewFolder();
    std::filesystem::path path;
  };

  std::string named_;
  std::filesystem::path file_;  // The single file, whether or not that form is written.
  FileFormat format_ = FileFormat::safetensors;
  NewFolder new_folder_;
  std::optional<Directory> folder_;
};

}  // namespace tenon::io
