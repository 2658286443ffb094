// A shard index is JSON whose "weight_map" gives, for each tensor, the file that holds it.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "storage/source.hpp"

namespace tenon::io {

/// An index is named as the single file would be, with this added.
inline constexpr std::string_view index_suffix = ".index.json";

/// What a folder's checkpoint is called, by convention.
inline constexpr std::string_view model_file = "model.safetensors";

/// Calls `visit` with each tensor's name and its shard's path, which is relative to the index's
/// folder, has no "." in it, and stays inside.
void parse_shard_index(const Source& source,
                       const std::function<void(std::string_view, const std::string&)>& visit);

std::set<std::string> shards_of(const Source& index);

}  // namespace tenon::io
