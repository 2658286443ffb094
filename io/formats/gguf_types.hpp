// GGUF's numbers for the types of tensors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/catalog.hpp"

namespace tenon::io {

struct GgufType {
  Encoding encoding;
  std::int64_t block_elements = 1;
  std::int64_t block_bytes = 0;  ///< 0 if it is not known.
};

/// A type that is newer than Tenon is spelled as "TYPE_57".
GgufType gguf_type(std::uint32_t number);

/// Absent for what GGUF lacks.
std::optional<std::uint32_t> gguf_number_of(DType dtype);
std::optional<std::uint32_t> gguf_number_of(std::string_view opaque_spelling);

/// The value of "general.file_type" for a model whose matrices mostly have this tensor type.
std::optional<std::uint32_t> gguf_file_type_of(std::uint32_t number);

}  // namespace tenon::io
