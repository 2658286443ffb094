#include "transfer/dtype_choice.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "errors.hpp"

namespace tenon::io {

bool matches(const std::string& pattern, std::string_view name) {
  if (pattern == name) return true;
  std::string text(name);
  std::ranges::replace(text, '\0', '\1');  // Or only what comes before it would be matched.
  return ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

DTypeChoice::DTypeChoice(std::string_view operation, std::optional<DType> dtype,
                         std::span<const std::string> keep)
    : dtype_(dtype), keep_(keep) {
  if (!dtype || (is_known(*dtype) && is_floating(*dtype))) return;
  fail<std::invalid_argument>(
      operation, "the dtype must be a floating one, such as bf16 or f32, and {} is not",
      is_known(*dtype) ? name_of(*dtype) : "an unknown value");
}

DType DTypeChoice::target_of(const Record& record) const {
  const DType stored = record.storage_dtype();
  if (!dtype_ || !is_floating(stored) || stored == DType::f8_e8m0) return stored;
  const auto keeps = [&](const std::string& pattern) { return matches(pattern, record.name); };
  return std::ranges::any_of(keep_, keeps) ? stored : *dtype_;
}

}  // namespace tenon::io
