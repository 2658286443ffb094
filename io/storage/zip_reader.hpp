#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/source.hpp"

namespace tenon::io {

struct ZipMember {
  std::string_view name;  ///< Valid while its reader is.
  std::uint64_t size = 0;
  std::uint64_t stored_size = 0;
  bool is_compressed = false;
  std::uint32_t checksum = 0;
};

/// One thread's way into a zip archive. `source` must outlive it.
class ZipReader {
 public:
  explicit ZipReader(const Source& source);
  ~ZipReader();

  std::size_t size() const;
  std::string_view comment() const;

  /// Throws if its stored bytes cannot hold the size that it declares.
  ZipMember member(std::size_t index) const;

  /// Fills `destination` from a range within the member. Members are streams: a read that starts
  /// before the end of the last one starts again from the first byte.
  void read(std::size_t index, std::uint64_t offset, std::span<std::byte> destination);

  /// The whole member, verified.
  std::string read_all(std::size_t index);

  /// Where in the archive the member's bytes lie. Absent if they are compressed.
  std::optional<std::uint64_t> data_offset(std::size_t index);

  /// Reads to the member's end, and throws if its size or its checksum is not as declared.
  void verify(std::size_t index);

 private:
  class Stream;
  std::unique_ptr<Stream> stream_;
};

/// Lends readers to threads. Each holds the archive's directory, so they are kept for reuse.
class ZipPool {
 public:
  explicit ZipPool(const Source& source) : source_(source) {}

  /// It returns to the pool with its last handle.
  std::shared_ptr<ZipReader> borrow();

 private:
  const Source& source_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<ZipReader>> readers_;
};

}  // namespace tenon::io
