// PCRE2 and utf8proc, in C++.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace llama {

struct Character {
  char32_t code;
  std::size_t bytes;
};

/// Nothing unless `text` starts with a whole, valid UTF-8 character.
std::optional<Character> first_character(std::string_view text);

std::string to_utf8(char32_t code);

/// `text` is valid UTF-8.
std::string to_nfc(std::string_view text);

/// A regular expression that never matches an empty text.
class Pattern {
 public:
  explicit Pattern(std::string source);

  /// Visits the matches in `text`, which is valid UTF-8, and the gaps between them, in order.
  void split(std::string_view text, const std::function<void(std::string_view)>& visit) const;

 private:
  struct Code;
  std::shared_ptr<const Code> code_;
};

}  // namespace llama
