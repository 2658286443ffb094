// C's preprocessor, without `#include`, `#` and variadic or recursive macros.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon::vulkan {

struct Token {
  enum Kind { name, number, symbol, end };

  Kind kind = end;
  std::string text{};
  std::string_view file{};  ///< Part of the source.
  int line = 0;
  bool follows_space = false;
  int depth = 0;  ///< Of the macros that made it.

  /// As "file:line: ".
  std::string location() const;
};

using Tokens = std::vector<Token>;

/// The last token is an `end`.
Tokens preprocess(std::string_view source);

}  // namespace tenon::vulkan
