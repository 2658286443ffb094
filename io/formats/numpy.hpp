// An .npy file is a magic string, a version, the header's length, the header as a Python literal,
// and the data. An .npz is a zip archive of such files.
#pragma once

#include <string_view>

#include "formats/catalog.hpp"

namespace tenon::io {

inline constexpr std::string_view npy_magic = "\x93NUMPY";
inline constexpr std::string_view npy_suffix = ".npy";

/// These add the tensors of the catalog's only file. Arrays that were saved one after another into
/// one .npy file are named `name`, then `name`.1, and so on.
void list_npy(Catalog& catalog, std::string_view name);
void list_npz(Catalog& catalog);

}  // namespace tenon::io
