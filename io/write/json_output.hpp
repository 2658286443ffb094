#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "write/formats.hpp"

namespace tenon::io {

/// Writes JSON as it is made, since it may be large. Throws above the limit that readers have.
class JsonOutput {
 public:
  /// Errors call the text "the `role`".
  JsonOutput(const WriteJob& job, const AtomicFile& file, std::uint64_t start, const char* role)
      : job_(job), file_(file), start_(start), role_(role) {}

  void append(std::string_view text);
  std::uint64_t size() const { return written_ + pending_.size(); }
  void flush();

 private:
  const WriteJob& job_;
  const AtomicFile& file_;
  std::uint64_t start_;
  const char* role_;
  std::uint64_t written_ = 0;
  std::string pending_;
};

}  // namespace tenon::io
