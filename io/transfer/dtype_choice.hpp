#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/catalog.hpp"

namespace tenon::io {

/// Which dtype each tensor gets under the `dtype` and `keep` options.
class DTypeChoice {
 public:
  /// For the records of `wanted`, a part of `catalog.by_name`. Throws unless `dtype` is absent or
  /// floating.
  DTypeChoice(std::string_view operation, const Catalog& catalog,
              std::span<const std::uint32_t> wanted, std::optional<DType> dtype,
              std::span<const std::string> keep);

  /// The record's storage dtype, if it is to be left alone.
  DType target_of(const Record& record) const;

  const std::vector<std::string>& unmatched_keep() const { return unmatched_; }

 private:
  const Catalog& catalog_;
  std::optional<DType> dtype_;
  std::vector<const Record*> kept_;  // Sorted.
  std::vector<std::string> unmatched_;
};

}  // namespace tenon::io
