#include <algorithm>
#include <numeric>
#include <vector>

#include "tenon/io/weights.hpp"
#include "tenon/text.hpp"

namespace tenon {
namespace {

/// Levenshtein's distance, or `limit` if it is no less.
std::size_t edit_distance(std::string_view one, std::string_view other, std::size_t limit) {
  if (std::max(one.size(), other.size()) - std::min(one.size(), other.size()) >= limit)
    return limit;
  std::vector<std::size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : one) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == other[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
    if (std::ranges::min(row) >= limit) return limit;
  }
  return std::min(row.back(), limit);
}

bool has_prefix_added(std::string_view longer, std::string_view name) {
  return longer.size() > name.size() && longer.ends_with(name) &&
         longer[longer.size() - name.size() - 1] == '.';
}

}  // namespace

std::string detail::suggest_name(std::string_view missing,
                                 std::span<const std::string_view> names) {
  constexpr std::size_t max_length = 256;  // Comparing takes the square of it.
  if (missing.size() > max_length) return {};
  std::size_t limit = missing.size() / 3 + 2;
  const std::string_view* nearest = nullptr;
  for (const std::string_view& name : names) {
    // A prefix such as "model." is the commonest difference, and is no typing error.
    if (has_prefix_added(name, missing) || has_prefix_added(missing, name)) {
      nearest = &name;
      break;
    }
    const std::size_t distance = edit_distance(missing, name, limit);
    if (distance == limit || distance >= missing.size()) continue;
    limit = distance;
    nearest = &name;
  }
  return nearest != nullptr ? "did you mean " + quote(*nearest) + "?" : std::string();
}

}  // namespace tenon
