#include "text_printer.hpp"

#include <algorithm>
#include <cstdint>

#include "common.hpp"
#include "unicode.hpp"

namespace llama {
namespace {

bool is_control(char32_t code) {
  return (code < 0x20 && code != '\n' && code != '\t') || (code >= 0x7f && code < 0xa0);
}

/// Whether more bytes could still make a character of `text`, which does not start with one.
bool may_be_unfinished(std::string_view text) {
  const auto is_continuation = [](char byte) { return (byte & 0xc0) == 0x80; };
  return text.size() < 4 && std::ranges::all_of(text.substr(1), is_continuation);
}

}  // namespace

void TextPrinter::print(std::string_view bytes) {
  std::string_view text = pending_.append(bytes);
  while (!text.empty() && text != "\r") {  // A carriage return is harmless only before a line feed.
    const auto character = first_character(text);
    if (!character) {
      if (may_be_unfinished(text)) break;
      out_ << to_utf8(0xfffd);
    } else if (is_control(character->code) && !text.starts_with("\r\n")) {
      out_ << fmt::format("\\x{:02x}", static_cast<std::uint32_t>(character->code));
    } else {
      out_ << text.substr(0, character->bytes);
    }
    text.remove_prefix(character ? character->bytes : 1);
  }
  pending_.erase(0, pending_.size() - text.size());
  out_.flush();
}

}  // namespace llama
