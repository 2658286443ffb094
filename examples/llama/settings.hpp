#pragma once

#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <tenon/io.hpp>
#include <tenon/text.hpp>

#include "common.hpp"

namespace llama {

/// Named values, from a JSON file or a GGUF file's metadata. Errors name the file and the key.
class Settings {
 public:
  explicit Settings(const std::filesystem::path& file) : source_(file.filename().string()) {
    std::ifstream stream(file);
    if (!stream) fail("cannot open {}", tenon::quote(file.string()));
    values_ = nlohmann::json::parse(stream, nullptr, false);
    if (!values_.is_object()) fail("{} is not a JSON object", tenon::quote(file.string()));
  }

  /// Leaves out the arrays.
  explicit Settings(const tenon::Checkpoint& gguf)
      : source_("the GGUF metadata"), values_(gguf.metadata()) {
    for (const auto& [key, value] : gguf.typed_metadata()) {
      if (std::holds_alternative<tenon::MetadataArray>(value)) continue;
      values_[key] = nlohmann::json::parse(to_json(value));
    }
  }

  /// `key` may be a path, as "model/vocab". Gives null if it is missing.
  const nlohmann::json& operator[](const std::string& key) const {
    static const nlohmann::json missing;
    const nlohmann::json::json_pointer path("/" + key);
    return values_.contains(path) ? values_[path] : missing;
  }

  bool has(const std::string& key) const { return !(*this)[key].is_null(); }

  template <class T>
  T get(const std::string& key, const std::optional<T>& fallback = {}) const {
    if (!has(key) && !fallback) fail("{} has no {}", source_, key);
    try {
      return has(key) ? (*this)[key].template get<T>() : *fallback;
    } catch (const nlohmann::json::type_error& error) {
      fail("in {}, {} has the wrong type: {}", source_, key, error.what());
    }
  }

  std::int64_t count(const std::string& key, std::optional<std::int64_t> fallback = {}) const {
    const auto value = get<double>(key, fallback);
    if (value < 1 || value > 1e9 || value != std::floor(value)) {
      fail("in {}, {} is {}, and not a count from 1 to 10^9", source_, key, value);
    }
    return static_cast<std::int64_t>(value);
  }

  /// Refuses a value other than `supported`. A missing one passes.
  void require(const std::string& key, const nlohmann::json& supported) const {
    if (has(key) && (*this)[key] != supported) refuse(key);
  }

  [[noreturn]] void refuse(const std::string& key) const {
    const nlohmann::json& value = (*this)[key];
    if (value.is_structured()) fail("in {}, this {} is not supported", source_, key);
    fail("in {}, {} is {}, which is not supported", source_, key,
         value.is_string() ? tenon::quote(value.get<std::string>()) : value.dump());
  }

 private:
  std::string source_;
  nlohmann::json values_;
};

}  // namespace llama
