// A safetensors file is the header's length in 8 little-endian bytes, the header in JSON, and then
// the tensors' data, with no gaps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "storage/source.hpp"
#include "tenon/io.hpp"

namespace tenon::io {

inline constexpr std::size_t length_field_bytes = 8;
inline constexpr std::uint64_t max_header_bytes = 100'000'000;

struct Header {
  std::vector<TensorEntry> entries;  ///< By offset; each starts where the one before it ends.
  std::vector<std::size_t> by_name;  ///< Indices of `entries`, ordered by name.
  Metadata metadata;
};

/// Validates all that can be validated without reading the data.
Header read_header(const Source& source);

}  // namespace tenon::io
