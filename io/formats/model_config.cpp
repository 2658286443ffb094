#include "formats/model_config.hpp"

#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "errors.hpp"
#include "formats/dtype_names.hpp"
#include "formats/json.hpp"

namespace tenon::io {
namespace {

/// As transformers writes keys: numbers by value, so that `id2label` lists its labels in order.
struct KeyOrder {
  static std::size_t digits_of(std::string_view key) {
    return key.find_first_not_of("0123456789") == std::string_view::npos ? key.size() : SIZE_MAX;
  }
  bool operator()(std::string_view one, std::string_view other) const {
    return std::pair(digits_of(one), one) < std::pair(digits_of(other), other);
  }
};

template <class Key, class Value, class /*Order*/, class Allocator>
using Object = std::map<Key, Value, KeyOrder, Allocator>;
using Document = nlohmann::basic_json<Object>;

constexpr DTypeName config_dtypes[] = {{"float16", DType::f16},
                                       {"bfloat16", DType::bf16},
                                       {"float32", DType::f32},
                                       {"float64", DType::f64}};

constexpr const char* quantization_key = "quantization_config";

/// Python writes these two words, which JSON lacks. A number stands for each while it is parsed.
constexpr std::pair<std::string_view, std::string_view> python_numbers[] = {
    {"Infinity", "1.2345678e+308"}, {"NaN", "1.2345679e+308"}};

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(from)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string text_of(const Source& config) {
  if (config.size() > max_json_bytes) fail(config.label(), "is over the limit of 100 MB");
  std::string text(config.size(), '\0');
  config.read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

void remove_children(Document& node) noexcept {
  if (!node.is_structured()) return;
  for (Document& child : node) remove_children(child);
  node.clear();
}

/// A document with children allocates in its destructor, and so aborts if memory has run out.
struct Tree {
  ~Tree() { remove_children(root); }

  Document root;
};

void parse_config(const Source& config, Document& document) {
  std::string text = text_of(config);
  for (const auto& [word, number] : python_numbers) text = replaced(text, word, number);
  // A first pass gives the usual errors, and limits the nesting, on which the tree recurses.
  struct Ignore final : JsonVisitor {
    void start_object() override {}
    void key(std::string_view /*text*/) override {}
    void string(std::string& /*text*/) override {}
    void other() override {}
  } ignore;
  parse_json(Source(std::as_bytes(std::span(text)), config.label()), 0, text.size(), "config",
             ignore);
  std::istringstream(text) >> document;
  if (!document.is_object()) fail(config.label(), "must be a JSON object");
}

/// The object that has the model's quantisation, if any has. Some keep it with their text model.
Document& owner_of_quantization(Document& document) {
  const auto text = document.find("text_config");
  const auto own = document.find(quantization_key);
  const bool is_nested = (own == document.end() || own->is_null()) && text != document.end() &&
                         text->contains(quantization_key);
  return is_nested ? *text : document;
}

void erase_quantization(Document& owner) {
  remove_children(owner[quantization_key]);
  owner.erase(quantization_key);
}

/// Also in the configs of the model's parts. Returns whether `object` itself had such a key.
bool set_dtype(Document& object, std::string_view name) {
  bool is_found = false;
  for (const auto& [key, value] : object.items()) {
    if (value.is_object() && key != quantization_key) set_dtype(value, name);
    if (key != "dtype" && key != "torch_dtype") continue;
    if (value.is_null() ||
        (value.is_string() && dtype_named(config_dtypes, value.get<std::string>()))) {
      value = name;
      is_found = true;
    }
  }
  return is_found;
}

}  // namespace

QuantizationConfig quantization_in(const Source& config) try {
  Tree tree;
  parse_config(config, tree.root);
  Document& section = owner_of_quantization(tree.root)[quantization_key];
  if (section.is_null()) return {};
  const Document& block = section["weight_block_size"];
  return {section.value("quant_method", ""),
          block.is_null() ? std::vector<std::int64_t>() : block.get<std::vector<std::int64_t>>()};
} catch (const Document::type_error&) {
  fail(config.label(), "its {} is malformed", quantization_key);
}

std::string updated_config(const Source& config, const ConfigChange& change) {
  const std::string_view name = change.dtype ? spelling_of(config_dtypes, *change.dtype) : "";
  if (name.empty() && !change.is_dequantized) return text_of(config);
  Tree tree;
  Document& document = tree.root;
  parse_config(config, document);
  if (change.is_dequantized) {
    erase_quantization(document);
    erase_quantization(owner_of_quantization(document));
  }
  // Every release of transformers reads this key.
  if (!name.empty() && !set_dtype(document, name)) document["torch_dtype"] = name;
  std::string text = document.dump(2) + '\n';
  for (const auto& [word, number] : python_numbers) text = replaced(text, number, word);
  return text;
}

bool have_same_settings(const Source& one, const Source& other) try {
  return updated_config(one, {DType::f32, true}) == updated_config(other, {DType::f32, true});
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace tenon::io
