#include "safetensors/header_json.hpp"

#include <fmt/ranges.h>

#include <array>
#include <iterator>
#include <limits>
#include <nlohmann/json.hpp>

#include "errors.hpp"
#include "safetensors/dtype_names.hpp"

namespace tenon::io {
namespace {

using nlohmann::json;

constexpr std::string_view metadata_key = "__metadata__";
constexpr int max_depth = 64;

/// Builds the header from parse events. A document tree would cost several times the time and
/// memory, and would hide a name that is given twice.
class HeaderParser final : public json::json_sax_t {
 public:
  explicit HeaderParser(const std::string& label) : label_(label) {}

  Header take() { return std::move(header_); }

  bool start_object(std::size_t /*size*/) override {
    const bool expected = slot_ == Slot::root || slot_ == Slot::tensor || slot_ == Slot::metadata;
    if (!expected) unexpected();
    return descend();
  }

  bool key(std::string& text) override {
    if (depth_ == 1) {
      start_member(text);
    } else if (in_metadata_) {
      const auto [item, is_new] = header_.metadata.try_emplace(text);
      if (!is_new) fail(label_, "metadata key {} is listed twice", quote(text));
      metadata_item_ = item;
      slot_ = Slot::metadata_value;
    } else if (depth_ == 2) {
      start_field(text);
    }
    return true;
  }

  bool end_object() override {
    if (--depth_ == 1 && !in_metadata_) finish_tensor();
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    const bool expected = depth_ == 2 && (slot_ == Slot::shape || slot_ == Slot::offsets);
    if (!expected) unexpected();
    return descend();
  }

  bool end_array() override {
    --depth_;
    return true;
  }

  bool string(std::string& text) override {
    if (slot_ == Slot::dtype) {
      entry().dtype = dtype_stored_as(text);
      entry().stored_dtype = text;
    } else if (slot_ == Slot::metadata_value) {
      metadata_item_->second = text;
    } else {
      unexpected();
    }
    return true;
  }

  bool number_unsigned(std::uint64_t value) override {
    const bool in_list = depth_ == 3 && value <= std::numeric_limits<std::int64_t>::max();
    if (in_list && slot_ == Slot::shape && entry().shape.size() < max_rank) {
      entry().shape.push_back(static_cast<std::int64_t>(value));
    } else if (in_list && slot_ == Slot::offsets && offset_count_ < offsets_.size()) {
      offsets_[offset_count_++] = value;
    } else {
      unexpected();
    }
    return true;
  }

  // Some writers give null for no metadata.
  bool null() override { return slot_ == Slot::metadata || unexpected(); }
  bool boolean(bool /*value*/) override { return unexpected(); }
  bool number_integer(std::int64_t /*value*/) override { return unexpected(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return unexpected(); }
  bool binary(json::binary_t& /*value*/) override { return unexpected(); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const json::exception& error) override {
    // Keeps the cause alone: the library adds line numbers, and the bad token however long it is.
    std::string_view reason = error.what();
    reason = reason.substr(0, reason.find("; last read")).substr(0, 200);
    if (const auto dash = reason.find(" - "); dash != std::string_view::npos) {
      reason.remove_prefix(dash + 3);
    }
    fail(label_, "the header is not valid JSON at byte {}: {}", length_field_bytes + position - 1,
         reason);
  }

 private:
  /// What the next value is. The first three are a tensor's fields, as in `field_names`.
  enum class Slot { dtype, shape, offsets, ignored, root, tensor, metadata, metadata_value };
  static constexpr std::array<std::string_view, 3> field_names = {"dtype", "shape", "data_offsets"};

  TensorEntry& entry() { return header_.entries.back(); }

  bool descend() {
    if (++depth_ > max_depth) fail(label_, "the header nests deeper than {} levels", max_depth);
    return true;
  }

  void start_member(const std::string& name) {
    in_metadata_ = name == metadata_key;
    slot_ = in_metadata_ ? Slot::metadata : Slot::tensor;
    if (in_metadata_) {
      if (std::exchange(has_metadata_, true)) fail(label_, "{} is listed twice", metadata_key);
      return;
    }
    header_.entries.emplace_back().name = name;
    has_field_ = {};
    offset_count_ = 0;
  }

  void start_field(std::string_view name) {
    slot_ = Slot::ignored;
    for (std::size_t field = 0; field < field_names.size(); ++field) {
      if (field_names[field] != name) continue;
      if (std::exchange(has_field_[field], true)) {
        fail(label_, "tensor {} has {} twice", quote(entry().name), quote(name));
      }
      slot_ = static_cast<Slot>(field);
    }
  }

  void finish_tensor() {
    for (std::size_t field = 0; field < field_names.size(); ++field) {
      if (!has_field_[field]) {
        fail(label_, "tensor {} has no {}", quote(entry().name), quote(field_names[field]));
      }
    }
    if (offset_count_ != 2 || offsets_[0] > offsets_[1]) refuse(Slot::offsets);
    entry().offset = offsets_[0];
    entry().bytes = offsets_[1] - offsets_[0];
  }

  /// Throws, except inside a field that the format does not define.
  bool unexpected() {
    if (slot_ != Slot::ignored) refuse(slot_);
    return true;
  }

  [[noreturn]] void refuse(Slot slot) {
    if (slot == Slot::root) fail(label_, "the header must be a JSON object");
    if (slot == Slot::metadata) fail(label_, "{} must be an object", metadata_key);
    if (slot == Slot::metadata_value) {
      fail(label_, "the value of metadata key {} must be a string", quote(metadata_item_->first));
    }
    const std::string name = quote(entry().name);
    if (slot == Slot::dtype) fail(label_, "tensor {}: dtype must be a string", name);
    if (slot == Slot::shape) {
      fail(label_, "tensor {}: shape must be a list of at most {} integers from 0 to 2^63 - 1",
           name, max_rank);
    }
    if (slot == Slot::offsets) {
      fail(label_, "tensor {}: data_offsets must be two integers, with 0 <= begin <= end < 2^63",
           name);
    }
    fail(label_, "tensor {} must be an object with dtype, shape and data_offsets", name);
  }

  const std::string& label_;
  Header header_;
  Slot slot_ = Slot::root;
  int depth_ = 0;
  bool in_metadata_ = false;
  bool has_metadata_ = false;
  Metadata::iterator metadata_item_;
  std::array<bool, field_names.size()> has_field_{};
  std::array<std::uint64_t, 2> offsets_{};
  std::size_t offset_count_ = 0;
};

/// `text` belongs to the `kind` of thing that is named `owner`.
std::string json_string(const std::string& label, const std::string& text, std::string_view kind,
                        std::string_view owner) {
  try {
    return json(text).dump();
  } catch (const json::type_error&) {
    fail<std::invalid_argument>(label, "{} {} has text that is not UTF-8", kind, quote(owner));
  }
}

}  // namespace

Header parse_header_json(const std::string& label, std::string_view text) {
  HeaderParser parser(label);
  json::sax_parse(text, &parser);
  return parser.take();
}

std::string format_header_json(const std::string& label, std::span<const TensorEntry> entries,
                               std::span<const std::size_t> order, const Metadata& metadata) {
  std::string text = "{";
  const auto out = std::back_inserter(text);
  const auto close_object = [&] {
    if (text.back() == ',') text.pop_back();
    text += '}';
  };
  if (!metadata.empty()) {
    fmt::format_to(out, R"("{}":{{)", metadata_key);
    for (const auto& [key, value] : metadata) {
      fmt::format_to(out, "{}:{},", json_string(label, key, "metadata", key),
                     json_string(label, value, "metadata", key));
    }
    close_object();
    text += ',';
  }
  for (const std::size_t index : order) {
    const TensorEntry& entry = entries[index];
    if (entry.name == metadata_key) {
      fail<std::invalid_argument>(label, "the format reserves the name {}", quote(entry.name));
    }
    fmt::format_to(out, R"({}:{{"dtype":{},"shape":[{}],"data_offsets":[{},{}]}},)",
                   json_string(label, entry.name, "tensor", entry.name),
                   json_string(label, entry.stored_dtype, "tensor", entry.name),
                   fmt::join(entry.shape, ","), entry.offset, entry.offset + entry.bytes);
  }
  close_object();
  return text;
}

}  // namespace tenon::io
