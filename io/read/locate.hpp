#pragma once

#include <filesystem>

namespace tenon::io {

/// The file that `path` stands for: itself, its index or its split's first part, or a folder's
/// checkpoint.
std::filesystem::path locate(const std::filesystem::path& path);

}  // namespace tenon::io
