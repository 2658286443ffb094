#include "support/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/nowide/utf/utf.hpp>

namespace tenon {
namespace {

/// The length of the valid UTF-8 that `text` starts with.
std::size_t valid_utf8_bytes(std::string_view text) {
  namespace utf = boost::nowide::utf;
  std::size_t valid = 0;
  for (auto next = text.begin();
       utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, text.end()));) {
    valid = next - text.begin();
  }
  return valid;
}

}  // namespace

std::string format_bytes(std::uint64_t bytes) {
  constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  while (value >= 1023.95) {
    value /= 1024;
    ++unit;
  }
  std::string number = fmt::format("{:.1f}", value);
  if (number.ends_with(".0")) number.resize(number.size() - 2);
  return number + ' ' + units.at(unit);
}

std::string quote(std::string_view text) {
  // fmt sees only valid UTF-8: version 9 passes some invalid bytes through, and aborts on others.
  std::string quoted = "\"";
  while (!text.empty()) {
    const std::size_t valid = valid_utf8_bytes(text);
    if (valid == 0) {
      quoted += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    } else {
      const std::string part = fmt::format("{:?}", text.substr(0, valid));
      quoted.append(part, 1, part.size() - 2);
    }
    text.remove_prefix(std::max<std::size_t>(valid, 1));
  }
  return quoted + '"';
}

std::string detail::lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

}  // namespace tenon
