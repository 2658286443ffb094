// Finding plugin files, and opening them safely.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tenon/plugin/backend.hpp"

namespace tenon::detail {

/// Those of `TENON_PLUGIN_PATH`, then the one beside the core library. All are absolute.
std::vector<std::filesystem::path> default_plugin_folders();

/// Sorted by name. Throws `std::runtime_error` if the folder cannot be read.
std::vector<std::filesystem::path> plugin_files_in(const std::filesystem::path& folder);

/// The NAME of libtenon-NAME.so or .dll, or else the whole file name.
std::string plugin_name_of(const std::filesystem::path& file);

/// Loads `file` for good. The descriptor is not null, and is not yet checked. Throws the reason.
const PluginDescriptor& open_plugin(const std::filesystem::path& file);

}  // namespace tenon::detail
