#include <fmt/core.h>

#include "formats/gguf.hpp"
#include "platform/path.hpp"

namespace tenon::io {

std::optional<SplitName> SplitName::parse(std::string_view name) {
  constexpr std::size_t ending_bytes = std::string_view("-00001-of-00003.gguf").size();
  if (name.size() < ending_bytes) return std::nullopt;
  const std::string ending(name.substr(name.size() - ending_bytes));
  if (!platform::matches_glob("-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9].gguf",
                              ending)) {
    return std::nullopt;
  }
  return SplitName{std::string(name.substr(0, name.size() - ending_bytes)),
                   std::stoul(ending.substr(1, 5)) - 1, std::stoul(ending.substr(10, 5))};
}

std::string SplitName::stem_for(std::string_view file, int version) {
  if (version > 1) return fmt::format("{}.v{}", file, version);
  return std::string(file.substr(0, file.size() - gguf_suffix.size()));
}

bool SplitName::is_split_of(std::string_view file) const {
  return stem == stem_for(file, 1) ||
         (stem.starts_with(fmt::format("{}.v", file)) &&
          stem.find_first_not_of("0123456789", file.size() + 2) == std::string::npos);
}

std::string SplitName::text() const {
  return fmt::format("{}-{:05}-of-{:05}{}", stem, number + 1, count, gguf_suffix);
}

}  // namespace tenon::io
