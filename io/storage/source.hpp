#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "platform/file.hpp"

namespace tenon::io {

/// The bytes of a file or of a caller's buffer. Any number of threads may read at once.
///
/// `read` does not map the file: one that shrinks is then an error, where a mapping gives SIGBUS.
class Source {
 public:
  explicit Source(const std::filesystem::path& path);
  Source(std::string label, platform::File file);
  explicit Source(std::span<const std::byte> memory, std::string label = "checkpoint in memory")
      : label_(std::move(label)), size_(memory.size()), memory_(memory) {}

  const std::string& label() const noexcept { return label_; }

  /// Empty unless it was opened by one.
  const std::filesystem::path& path() const noexcept { return path_; }

  /// When it was opened.
  std::uint64_t size() const noexcept { return size_; }

  /// Fills all of `destination`, from a range within `size()`.
  void read(std::uint64_t offset, std::span<std::byte> destination) const;

  /// All the bytes, read-only and in place. Calls share one mapping while any of them holds it.
  std::shared_ptr<const std::byte> map() const;

  /// Whether its path still leads to this file.
  bool is_current() const;

  /// Frees the descriptor, of which a process has few. A mapping keeps the file alive instead. Each
  /// read opens the path again, and uses the mapping only if the file has lost that name.
  void close_descriptor();

  /// Lets go of the file. It must not be read again.
  void close() noexcept;

 private:
  struct SharedMapping {
    std::mutex mutex;
    std::weak_ptr<const std::byte> bytes;
  };

  void inspect();
  bool is_same_file(const std::optional<platform::FileStatus>& status) const;
  void read_file(const platform::File& file, std::uint64_t offset,
                 std::span<std::byte> destination) const;

  std::string label_;
  std::filesystem::path path_;
  std::uint64_t size_ = 0;
  std::span<const std::byte> memory_;
  platform::File file_;
  platform::FileId id_;
  std::unique_ptr<SharedMapping> shared_ = std::make_unique<SharedMapping>();
  std::shared_ptr<const std::byte> mapping_;  // Once the descriptor is closed.
};

}  // namespace tenon::io
