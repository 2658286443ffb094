// The config.json of a Hugging Face model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/source.hpp"
#include "tenon/dtype.hpp"

namespace tenon::io {

inline constexpr std::string_view config_file = "config.json";

struct QuantizationConfig {
  std::string method;
  std::vector<std::int64_t> block;  ///< Rows and columns, if it gives them.
};

QuantizationConfig quantization_in(const Source& config);

struct ConfigChange {
  std::optional<DType> dtype;  ///< Ignored unless a model can compute in it.
  bool is_dequantized = false;
};

/// The text of `config`, which is as it was if there is nothing to change.
std::string updated_config(const Source& config, const ConfigChange& change);

/// Whether they differ in nothing but their layout and what `updated_config` changes.
bool have_same_settings(const Source& one, const Source& other);

}  // namespace tenon::io
