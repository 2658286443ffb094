// An .npy file is a magic string, a version, the header's length, the header as a Python literal,
// and the data. An .npz is a zip archive of such files.
#pragma once

#include <string_view>

#include "formats/catalog.hpp"

namespace tenon::io {

inline constexpr std::string_view npy_magic = "\x93NUMPY";
inline constexpr std::string_view npy_suffix = ".npy";

/// The stored dtype of a member of an .npz that is no array, and no text either.
inline constexpr std::string_view npz_file_dtype = "file";

/// Whether a member of this name is metadata: its name is the key, and its text the value.
bool is_text_member(std::string_view name);

/// These add the tensors of the catalog's only file. Arrays that were saved one after another into
/// one .npy file are named `name`, then `name`.1, and so on.
void list_npy(Catalog& catalog, std::string_view name);
void list_npz(Catalog& catalog, ZipReader& zip);

}  // namespace tenon::io
