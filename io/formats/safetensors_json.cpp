#include "formats/safetensors_json.hpp"

#include <array>
#include <limits>

#include "errors.hpp"
#include "formats/dtype_names.hpp"

namespace tenon::io {
namespace {

class HeaderParser final : public JsonVisitor {
 public:
  HeaderParser(const std::string& label, Catalog& catalog) : label_(label), catalog_(catalog) {}

  Metadata take_metadata() { return std::move(metadata_); }

 private:
  /// What the next value is. The first three are a tensor's fields, as in `field_names`.
  enum class Slot { dtype, shape, offsets, ignored, root, tensor, metadata, metadata_value };
  static constexpr std::array<std::string_view, 3> field_names = {"dtype", "shape", "data_offsets"};

  void start_object() override {
    if (slot_ != Slot::root && slot_ != Slot::tensor && slot_ != Slot::metadata) other();
  }

  void key(std::string_view text) override {
    if (depth == 1) {
      start_member(text);
    } else if (in_metadata_) {
      const auto [item, is_new] = metadata_.try_emplace(std::string(text));
      if (!is_new) fail(label_, "metadata key {} is listed twice", quote(text));
      metadata_item_ = item;
      slot_ = Slot::metadata_value;
    } else if (depth == 2) {
      start_field(text);
    }
  }

  void end_object() override {
    if (depth == 1 && !in_metadata_) finish_tensor();
  }

  void start_array() override {
    if (depth != 2 || (slot_ != Slot::shape && slot_ != Slot::offsets)) other();
  }

  void string(std::string& text) override {
    if (slot_ == Slot::dtype) {
      if (record_.encoding != nullptr && record_.encoding->spelling == text) return;
      record_.encoding = catalog_.intern({text, dtype_named(safetensors_dtypes, text)});
    } else if (slot_ == Slot::metadata_value) {
      metadata_item_->second = std::move(text);
    } else {
      other();
    }
  }

  void whole_number(std::uint64_t value) override {
    const bool in_list = depth == 3 && value <= std::numeric_limits<std::int64_t>::max();
    if (in_list && slot_ == Slot::shape && shape_.size() < max_rank) {
      shape_.push_back(static_cast<std::int64_t>(value));
    } else if (in_list && slot_ == Slot::offsets && offset_count_ < offsets_.size()) {
      offsets_[offset_count_++] = value;
    } else {
      other();
    }
  }

  // Some writers give null for no metadata.
  void null() override {
    if (slot_ != Slot::metadata) other();
  }

  void start_member(std::string_view name) {
    in_metadata_ = name == metadata_key;
    slot_ = in_metadata_ ? Slot::metadata : Slot::tensor;
    if (in_metadata_) {
      if (std::exchange(has_metadata_, true)) fail(label_, "{} is listed twice", metadata_key);
      return;
    }
    record_.name = catalog_.intern_name(name);
    shape_.clear();
    has_field_ = {};
    offset_count_ = 0;
  }

  void start_field(std::string_view name) {
    slot_ = Slot::ignored;
    for (std::size_t field = 0; field < field_names.size(); ++field) {
      if (field_names[field] != name) continue;
      if (std::exchange(has_field_[field], true)) {
        fail(label_, "tensor {} has {} twice", quote(record_.name), quote(name));
      }
      slot_ = static_cast<Slot>(field);
    }
  }

  void finish_tensor() {
    for (std::size_t field = 0; field < field_names.size(); ++field) {
      if (!has_field_[field]) {
        fail(label_, "tensor {} has no {}", quote(record_.name), quote(field_names[field]));
      }
    }
    if (offset_count_ != 2 || offsets_[0] > offsets_[1]) refuse(Slot::offsets);
    record_.shape = catalog_.intern_shape(shape_);
    record_.offset = offsets_[0];
    record_.bytes = offsets_[1] - offsets_[0];
    catalog_.records.push_back(record_);
  }

  /// Throws, except inside a field that the format does not define.
  void other() override {
    if (slot_ != Slot::ignored) refuse(slot_);
  }

  [[noreturn]] void refuse(Slot slot) {
    if (slot == Slot::root) fail(label_, "the header must be a JSON object");
    if (slot == Slot::metadata) fail(label_, "{} must be an object", metadata_key);
    if (slot == Slot::metadata_value) {
      fail(label_, "the value of metadata key {} must be a string", quote(metadata_item_->first));
    }
    const std::string name = quote(record_.name);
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
  Catalog& catalog_;
  Metadata metadata_;
  Metadata::iterator metadata_item_;
  Slot slot_ = Slot::root;
  bool in_metadata_ = false;
  bool has_metadata_ = false;
  Record record_;
  std::vector<std::int64_t> shape_;
  std::array<bool, field_names.size()> has_field_{};
  std::array<std::uint64_t, 2> offsets_{};
  std::size_t offset_count_ = 0;
};

}  // namespace

void parse_header_json(const Source& source, std::uint64_t offset, std::uint64_t length,
                       Catalog& catalog) {
  HeaderParser parser(source.label(), catalog);
  parse_json(source, offset, length, "header", parser);
  catalog.metadata.merge(parser.take_metadata());
}

void write_metadata_json(const std::string& label, const Metadata& metadata,
                         const TextSink& append) {
  append(fmt::format(R"("{}":{{)", metadata_key));
  std::string_view separator;
  for (const auto& [key, value] : metadata) {
    append(std::exchange(separator, ","));
    write_json_string(label, key, "metadata", key, append);
    append(":");
    write_json_string(label, value, "metadata", key, append);
  }
  append("}");
}

}  // namespace tenon::io
