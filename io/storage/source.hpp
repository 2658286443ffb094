#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "storage/descriptor.hpp"

namespace tenon::io {

/// The bytes of a file or of a caller's buffer. Any number of threads may read at once.
///
/// A file is read, never mapped: one that shrinks is then an error, where a mapping gives SIGBUS.
class Source {
 public:
  explicit Source(const std::filesystem::path& path);
  explicit Source(std::span<const std::byte> memory)
      : label_("checkpoint in memory"), size_(memory.size()), memory_(memory) {}

  const std::string& label() const noexcept { return label_; }

  /// When it was opened.
  std::uint64_t size() const noexcept { return size_; }

  /// Fills all of `destination`, from a range within `size()`.
  void read(std::uint64_t offset, std::span<std::byte> destination) const;

 private:
  std::string label_;
  std::uint64_t size_ = 0;
  std::span<const std::byte> memory_;
  Descriptor file_;
};

}  // namespace tenon::io
