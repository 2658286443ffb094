// Windows has no fnmatch, and PathMatchSpec has no sets and ignores case.
#include <optional>

#include "platform/path.hpp"

namespace tenon::platform {
namespace {

unsigned char take_literal(std::string_view& pattern) {
  if (pattern.size() > 1 && pattern.front() == '\\') pattern.remove_prefix(1);
  const unsigned char literal = pattern.front();
  pattern.remove_prefix(1);
  return literal;
}

/// Takes "[...]" off `pattern`, and returns whether it holds `byte`. Nothing if it is not closed.
std::optional<bool> take_set(std::string_view& pattern, unsigned char byte) {
  std::string_view rest = pattern.substr(1);
  const bool is_negated = rest.starts_with('!') || rest.starts_with('^');
  rest.remove_prefix(is_negated ? 1 : 0);
  bool has_byte = false;
  for (bool is_first = true; is_first || !rest.starts_with(']'); is_first = false) {
    if (rest.empty()) return std::nullopt;
    const unsigned char low = take_literal(rest);
    unsigned char high = low;
    if (rest.size() > 1 && rest[0] == '-' && rest[1] != ']') {
      rest.remove_prefix(1);
      high = take_literal(rest);
    }
    has_byte |= low <= byte && byte <= high;
  }
  pattern = rest.substr(1);
  return has_byte != is_negated;
}

/// Takes one item off `pattern`, and returns whether it matches `byte`.
bool take_item(std::string_view& pattern, unsigned char byte) {
  if (pattern.empty()) return false;
  if (pattern.front() == '[') {
    if (const std::optional<bool> has_byte = take_set(pattern, byte)) return *has_byte;
  }
  const bool is_any = pattern.front() == '?';
  return take_literal(pattern) == byte || is_any;
}

}  // namespace

// After a mismatch, only the last star need take one more byte.
bool matches_glob(const char* pattern, const std::string& text) {
  std::string_view rest = pattern;
  std::optional<std::string_view> after_star;
  std::size_t star_end = 0;
  for (std::size_t at = 0; at < text.size();) {
    if (rest.starts_with('*')) {
      after_star = rest = rest.substr(1);
      star_end = at;
    } else if (!take_item(rest, text[at++])) {
      if (!after_star) return false;
      rest = *after_star;
      at = ++star_end;
    }
  }
  return rest.find_first_not_of('*') == std::string_view::npos;
}

}  // namespace tenon::platform
