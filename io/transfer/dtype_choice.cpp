#include "transfer/dtype_choice.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "errors.hpp"

namespace tenon::io {
namespace {

/// Whether `pattern` is `name`, or matches it as a shell pattern.
bool matches(const std::string& pattern, std::string_view name) {
  if (pattern == name) return true;
  std::string text(name);
  std::ranges::replace(text, '\0', '\1');  // Or only what comes before it would be matched.
  return ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

/// Marks the names that `pattern` matches, and returns whether there are any. Only those that start
/// and end with its literal text are tried, so an exact name costs one binary search.
bool mark_matches(const std::string& pattern, const Catalog& catalog,
                  std::span<const std::uint32_t> sorted, std::vector<bool>& is_marked) {
  const std::string_view text = pattern;
  const std::string_view prefix = text.substr(0, text.find_first_of("*?[\\"));
  const std::string_view suffix = text.substr(text.find_last_of("*?]\\") + 1);
  const auto name_at = [&](std::uint32_t index) { return catalog.records[index].name; };
  bool is_found = false;
  for (auto at = std::ranges::lower_bound(sorted, prefix, {}, name_at); at != sorted.end(); ++at) {
    const std::string_view name = name_at(*at);
    if (prefix == text ? name != text : !name.starts_with(prefix)) break;
    if (!name.ends_with(suffix) || !matches(pattern, name)) continue;
    is_marked[at - sorted.begin()] = is_found = true;
  }
  return is_found;
}

}  // namespace

DTypeChoice::DTypeChoice(std::string_view operation, const Catalog& catalog,
                         std::span<const std::uint32_t> wanted, std::optional<DType> dtype,
                         std::span<const std::string> keep)
    : catalog_(catalog), dtype_(dtype) {
  if (dtype && !(is_known(*dtype) && is_floating(*dtype))) {
    fail<std::invalid_argument>(
        operation, "the dtype must be a floating one, such as bf16 or f32, and {} is not",
        is_known(*dtype) ? name_of(*dtype) : "an unknown value");
  }
  std::vector<bool> is_kept(wanted.size());
  for (const std::string& pattern : keep) {
    if (!mark_matches(pattern, catalog, wanted, is_kept)) unmatched_.push_back(pattern);
  }
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    if (is_kept[at]) kept_.push_back(&catalog.records[wanted[at]]);
  }
  std::ranges::sort(kept_);
}

DType DTypeChoice::target_of(const Record& record) const {
  const DType stored = record.storage_dtype();
  const bool stays = !dtype_ || !is_floating(stored) || stored == DType::f8_e8m0 ||
                     catalog_.scale_links.involves(record) ||
                     std::ranges::binary_search(kept_, &record);
  return stays ? stored : *dtype_;
}

}  // namespace tenon::io
