// A GGUF file is a magic string, a version, two counts, the metadata, a list of the tensors, and
// their data, each at a multiple of the alignment. All numbers are little-endian.
//
// A split is several such files, named STEM-00001-of-00003.gguf. The first has the metadata.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/catalog.hpp"

namespace tenon::io {

inline constexpr std::string_view gguf_magic = "GGUF";
inline constexpr std::string_view gguf_suffix = ".gguf";
inline constexpr std::uint32_t gguf_version = 3;
inline constexpr std::uint64_t max_gguf_header_bytes = 100'000'000;

inline constexpr const char* alignment_key = "general.alignment";
inline constexpr const char* split_number_key = "split.no";
inline constexpr const char* split_count_key = "split.count";
inline constexpr const char* split_tensors_key = "split.tensors.count";

/// Absent unless the key has an integer from 0 to 2^63 - 1.
std::optional<std::uint64_t> whole_number_in(const TypedMetadata& metadata, const std::string& key);

/// Throws unless it is a u32 above 0. The default is 32.
std::uint32_t gguf_alignment(std::string_view label, const Metadata& text,
                             const TypedMetadata& typed);

inline std::uint64_t aligned_up(std::uint64_t offset, std::uint64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

/// What a file says of its place in a split.
struct GgufPart {
  std::uint64_t number = 0;  ///< From 0.
  std::uint64_t count = 1;
  std::optional<std::uint64_t> total_tensors{};
};

/// Adds the tensors and metadata of the catalog's last file, less the keys of a split.
GgufPart list_gguf(Catalog& catalog);

struct SplitName {
  static std::optional<SplitName> parse(std::string_view name);

  /// The first stem is the name of `file` less its suffix. The others are for new parts, while old
  /// ones still have their names.
  static std::string stem_for(std::string_view file, int version);

  /// Whether the parts stand for the single file `file`.
  bool is_split_of(std::string_view file) const;

  std::string text() const;

  std::string stem;
  std::uint64_t number = 0;  ///< From 0.
  std::uint64_t count = 0;
};

}  // namespace tenon::io
