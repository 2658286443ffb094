// A file's format comes from its first bytes, whatever its name.
#pragma once

#include <optional>

#include "formats/catalog.hpp"

namespace tenon::io {

/// Absent for JSON text, which may be a shard index. Throws for a file that is often mistaken for a
/// checkpoint, and says what it is.
std::optional<FileFormat> detect_format(const Source& source);

/// Fills an empty catalog from one file. An .npy file's tensor gets the name `stem`.
void list_file(Catalog& catalog, Source source, FileFormat format, std::string_view stem);

}  // namespace tenon::io
