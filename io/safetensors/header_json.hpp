// The header's text. Here, offsets count from the start of the data.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "safetensors/header.hpp"

namespace tenon::io {

/// Checks the syntax and the type of each field. Entries come in the order of the text, with ends
/// below 2^63, and `by_name` is left empty.
Header parse_header_json(const std::string& label, std::string_view text);

/// Lists `entries` by the indices in `order`. Throws for text that is not UTF-8, and for a tensor
/// that has the metadata's name.
std::string format_header_json(const std::string& label, std::span<const TensorEntry> entries,
                               std::span<const std::size_t> order, const Metadata& metadata);

}  // namespace tenon::io
