// Compiled kernels, kept between runs. Any number of threads and processes may share a folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tenon::gpu {

/// A key holds all that decides the result: device, compiler, options and source.
class DiskCache {
 public:
  /// With an empty path, nothing is kept.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Nothing if the entry is missing, unreadable or damaged.
  std::optional<std::string> load(std::string_view key) const;

  /// Replaces the entry at once, or not at all. False if it could not be written.
  bool store(std::string_view key, std::string_view binary) const;

  const std::filesystem::path& folder() const { return folder_; }

 private:
  std::filesystem::path folder_;
};

}  // namespace tenon::gpu
