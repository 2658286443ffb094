// From what a user names to the files of a checkpoint.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

#include "formats/catalog.hpp"

namespace tenon::io {

/// While another process saves to `path`, this gives the whole old checkpoint or the whole new one.
std::unique_ptr<Catalog> open_catalog(const std::filesystem::path& path);
std::unique_ptr<Catalog> open_catalog(std::span<const std::byte> bytes);

}  // namespace tenon::io
