#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "formats/catalog.hpp"

namespace tenon::io {

/// Whether `pattern` is `name`, or matches it as a shell pattern.
bool matches(const std::string& pattern, std::string_view name);

/// Which dtype each tensor gets under the `dtype` and `keep` options.
class DTypeChoice {
 public:
  /// Throws unless `dtype` is absent or floating. `keep` must outlive this.
  DTypeChoice(std::string_view operation, std::optional<DType> dtype,
              std::span<const std::string> keep);

  /// The record's storage dtype, if it is to be left alone.
  DType target_of(const Record& record) const;

 private:
  std::optional<DType> dtype_;
  std::span<const std::string> keep_;
};

}  // namespace tenon::io
