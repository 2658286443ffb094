#include "unicode.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

#include <array>
#include <cstdlib>

#include "common.hpp"

namespace llama {
namespace {

const std::uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

std::string pcre2_message(int error) {
  std::array<std::uint8_t, 256> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

}  // namespace

std::optional<Character> first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto bytes = utf8proc_iterate(bytes_of(text), std::ssize(text), &code);
  if (bytes <= 0) return std::nullopt;
  return Character{static_cast<char32_t>(code), static_cast<std::size_t>(bytes)};
}

std::string to_utf8(char32_t code) {
  std::array<std::uint8_t, 4> bytes{};
  return {bytes.begin(),
          bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data())};
}

std::string to_nfc(std::string_view text) {
  std::uint8_t* composed = nullptr;
  const auto size =
      utf8proc_map(bytes_of(text), std::ssize(text), &composed,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<std::uint8_t, void (*)(void*)> owner(composed, std::free);
  if (size < 0) fail("cannot normalise the text: {}", utf8proc_errmsg(size));
  return {composed, composed + size};
}

struct Pattern::Code {
  std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> compiled;
};

Pattern::Pattern(std::string source) {
  // PCRE2's \s also takes U+180E, which Unicode no longer counts as a space.
  replace_all(source, R"(\s)", R"(\p{White_Space})");
  replace_all(source, R"(\S)", R"(\P{White_Space})");
  int error = 0;
  std::size_t offset = 0;
  code_ = std::make_shared<Code>(
      Code{{pcre2_compile(bytes_of(source), source.size(), PCRE2_UTF, &error, &offset, nullptr),
            pcre2_code_free}});
  if (!code_->compiled) fail("PCRE2 cannot compile {}: {}", source, pcre2_message(error));
}

void Pattern::split(std::string_view text,
                    const std::function<void(std::string_view)>& visit) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  for (std::size_t at = 0; at < text.size();) {
    const int status = pcre2_match(code_->compiled.get(), bytes_of(text), text.size(), at,
                                   PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
    if (status == PCRE2_ERROR_NOMATCH) return visit(text.substr(at));
    if (status < 0) fail("cannot split the text: {}", pcre2_message(status));
    const std::size_t* const bounds = pcre2_get_ovector_pointer(match.get());
    if (bounds[0] > at) visit(text.substr(at, bounds[0] - at));
    visit(text.substr(bounds[0], bounds[1] - bounds[0]));
    at = bounds[1];
  }
}

}  // namespace llama
