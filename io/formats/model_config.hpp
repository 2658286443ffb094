// The config.json of a Hugging Face model.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "storage/source.hpp"
#include "tenon/dtype.hpp"

namespace tenon::io {

inline constexpr std::string_view config_file = "config.json";

/// The text of `config`, with its dtype set to `dtype`. It is unchanged if that is absent, or is
/// none that a model can compute in.
std::string updated_config(const Source& config, std::optional<DType> dtype);

/// Whether they differ in nothing but their layout and what `updated_config` changes.
bool have_same_settings(const Source& one, const Source& other);

}  // namespace tenon::io
