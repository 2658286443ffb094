// Compiled kernels, kept between runs. Any number of threads and processes may share a folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tenon::gpu {

/// A key holds all that decides the result: device, compiler, options and source.
class DiskCache {
 public:
  /// With an empty path, nothing is kept. Above `max_bytes`, the least recently used entries go.
  explicit DiskCache(std::filesystem::path folder, std::uintmax_t max_bytes = 256 << 20)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  /// Nothing if the entry is missing, unreadable or damaged.
  std::optional<std::string> load(std::string_view key) const;

  /// Replaces the entry at once, or not at all. False if it could not be written.
  bool store(std::string_view key, std::string_view binary) const;

  const std::filesystem::path& folder() const { return folder_; }

 private:
  void evict() const;

  std::filesystem::path folder_;
  std::uintmax_t max_bytes_;
};

}  // namespace tenon::gpu
