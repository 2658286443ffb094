#include "tenon/io/metadata.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "tenon/text.hpp"

namespace tenon {
namespace {

constexpr std::string_view type_names[] = {"u8",   "i8",     "u16",   "i16", "u32", "i32", "f32",
                                           "bool", "string", "array", "u64", "i64", "f64"};

struct ToText {
  template <class Number>
  std::string operator()(Number value) const {
    return fmt::format("{}", value);
  }
  std::string operator()(const std::string& text) const { return quote(text); }

  std::string operator()(const MetadataArray& array) const {
    const auto list = [&]<class T>(const std::vector<T>& items) {
      std::string text = fmt::format("{}[{}] [", type_names[array.items.index()], items.size());
      for (std::size_t at = 0; at < items.size(); ++at) {
        if (at > 0) text += ", ";
        if (at == max_items) return text + "...]";
        text += (*this)(static_cast<const T&>(items[at]));
      }
      return text + ']';
    };
    return std::visit(list, array.items);
  }

  std::size_t max_items;
};

/// Makes no nlohmann array, whose destructor allocates, and so aborts if memory has run out.
struct ToJson {
  template <class T>
  std::string operator()(const T& value) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (!std::isfinite(value)) return fmt::format("\"{}\"", value);
    }
    return nlohmann::json(value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  std::string operator()(const MetadataArray& array) const {
    std::string text = "[";
    const auto append = [&]<class T>(const std::vector<T>& items) {
      for (const T& item : items) text.append(text.size() > 1 ? "," : "").append((*this)(item));
    };
    std::visit(append, array.items);
    return text + ']';
  }
};

}  // namespace

std::string to_string(const MetadataValue& value, std::size_t max_items) {
  std::string text = std::visit(ToText{max_items}, value);
  if (std::holds_alternative<MetadataArray>(value)) return text;
  return fmt::format("{} {}", type_names[value.index()], text);
}

std::string to_json(const MetadataValue& value) { return std::visit(ToJson(), value); }

}  // namespace tenon
