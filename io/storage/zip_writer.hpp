#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "storage/atomic_file.hpp"

namespace tenon::io {

class IZipMembers {
 public:
  virtual std::size_t size() const = 0;
  virtual std::string name(std::size_t index) const = 0;
  virtual std::uint64_t bytes(std::size_t index) const = 0;

  /// Some of the member from `offset` on, valid until the next call. Members are asked for in
  /// order, each from its first byte to its last.
  virtual std::span<const std::byte> read(std::size_t index, std::uint64_t offset) = 0;

 protected:
  ~IZipMembers() = default;
};

/// With no compression, and ZIP64 where it is needed. Returns the size of the archive.
std::uint64_t write_zip(const std::string& label, const AtomicFile& file, IZipMembers& members,
                        std::string_view comment);

}  // namespace tenon::io
