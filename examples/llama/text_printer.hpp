#pragma once

#include <ostream>
#include <string>
#include <string_view>

namespace llama {

/// Streams a model's bytes as whole UTF-8 characters. Invalid bytes become U+FFFD, and control
/// characters other than tabs and line ends are escaped, so that a model cannot steer a terminal.
class TextPrinter {
 public:
  explicit TextPrinter(std::ostream& out) : out_(out) {}

  void print(std::string_view bytes);

  /// Prints what was held back, and ends the line.
  void finish() { print("\n"); }

 private:
  std::ostream& out_;
  std::string pending_;
};

}  // namespace llama
