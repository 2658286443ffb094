// A safetensors file is the header's length in 8 little-endian bytes, the header in JSON, and then
// the tensors' data, with no gaps.
#pragma once

#include <cstddef>

#include "formats/catalog.hpp"

namespace tenon::io {

inline constexpr std::size_t length_field_bytes = 8;

/// Adds the tensors and metadata of the catalog's last file. Validates all that can be validated
/// without reading the data, except that names are distinct.
void list_safetensors(Catalog& catalog);

}  // namespace tenon::io
