// A file's format comes from its first bytes, whatever its name.
#pragma once

#include <optional>

#include "formats/catalog.hpp"
#include "formats/gguf.hpp"

namespace tenon::io {

/// Absent for JSON text, which may be a shard index. Any zip archive is an .npz here. Throws for a
/// file that is often mistaken for a checkpoint, and says what it is.
std::optional<FileFormat> detect_format(const Source& source);

/// Adds a file, of the format that was detected, and sets the catalog's format to its true one. A
/// tensor that has no name gets `stem`. Only a GGUF file can be a part of several.
GgufPart add_listing(Catalog& catalog, Source source, FileFormat format, std::string_view stem);

/// Fills an empty catalog from that one file.
GgufPart list_file(Catalog& catalog, Source source, FileFormat format, std::string_view stem);

}  // namespace tenon::io
