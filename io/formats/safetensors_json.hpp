// The text of a safetensors header.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/catalog.hpp"
#include "formats/json.hpp"

namespace tenon::io {

inline constexpr std::string_view metadata_key = "__metadata__";

/// Checks the syntax and the type of each field, and adds the records in the order of the text.
/// Their offsets count from the start of the data, and their ends are below 2^63. Metadata keys
/// that `catalog` has already keep their values.
void parse_header_json(const Source& source, std::uint64_t offset, std::uint64_t length,
                       Catalog& catalog);

/// As a member of the header: its name, a colon and an object.
void write_metadata_json(const std::string& label, const Metadata& metadata,
                         const TextSink& append);

}  // namespace tenon::io
