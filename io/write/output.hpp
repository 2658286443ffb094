#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "storage/atomic_file.hpp"
#include "write/contents.hpp"

namespace tenon::io {

struct WriteOptions {
  std::optional<std::uint64_t> max_shard_bytes{};
  ProgressCallback progress{};
  /// The file or index that is being converted, unless the user named it as the output too.
  std::filesystem::path input{};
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

  /// Whether the path was a folder's or an index's, which suggests shards.
  bool names_a_set() const { return names_folder_ || names_index_; }

  Written write(const IContents& contents, const WriteOptions& options) const;

 private:
  struct NewFolder {
    ~NewFolder();
    std::filesystem::path path;
  };

  Written write_safetensors(const IContents& contents, const WriteOptions& options,
                            ProgressReporter& reporter) const;

  bool names_folder_ = false;
  bool names_index_ = false;
  std::filesystem::path file_;  // The single file, whether or not that form is written.
  FileFormat format_ = FileFormat::safetensors;
  NewFolder new_folder_;
  std::optional<Directory> folder_;
};

}  // namespace tenon::io
