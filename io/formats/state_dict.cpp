// From the pickle of a PyTorch file to records and metadata.
#include <algorithm>

#include "errors.hpp"
#include "formats/dtype_names.hpp"
#include "formats/json.hpp"
#include "formats/pickle.hpp"
#include "formats/pytorch.hpp"

namespace tenon::io {
namespace {

using Kind = PickleValue::Kind;
using Values = std::span<const PickleValue* const>;

constexpr std::string_view tensor_v2 = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view tensor_v3 = "torch._utils._rebuild_tensor_v3";  // Has a dtype too.
constexpr std::string_view tensor_with_state = "torch._tensor._rebuild_from_type_v2";

/// Each of these stands for its first argument.
constexpr std::string_view wrappers[] = {
    "torch._utils._rebuild_parameter",
    "torch._utils._rebuild_parameter_with_state",
    "torch._utils._rebuild_device_tensor_from_cpu_tensor",
    "torch.Size",
    "torch.device",
    "collections.Counter",
    "__builtin__.set",
    "_codecs.encode",  // Bytes, as text with a character for each.
};

/// Each of these stands for the list of its arguments.
constexpr std::string_view tuples[] = {"__builtin__.complex", "__builtin__.bytes",
                                       "__builtin__.bytearray"};

bool is_known_name(std::string_view name) {
  constexpr std::string_view names[] = {ordered_dict, tensor_v2, tensor_v3, tensor_with_state,
                                        "torch.Tensor"};
  return std::ranges::count(names, name) + std::ranges::count(wrappers, name) +
                 std::ranges::count(tuples, name) !=
             0 ||
         dtype_named(pytorch_dtypes, name);
}

class StateDict {
 public:
  using StorageOf = std::function<PyTorchStorage(std::string_view)>;

  StateDict(Catalog& catalog, std::size_t pickle_bytes, std::string_view stem,
            const StorageOf& storage_of)
      : catalog_(catalog),
        label_(catalog.files.back().label()),
        stem_(stem),
        storage_of_(storage_of),
        budget_(std::min<std::uint64_t>((1 << 20) + 64 * pickle_bytes, 2 * max_json_bytes)) {}

  void add(const PickleValue& value, int depth = 0) {
    if (depth > max_nesting) fail(label_, "its pickle nests deeper than {} levels", max_nesting);
    charge(key_.size() + value.text.size());
    switch (value.kind) {
      case Kind::none: return;
      case Kind::boolean: return add_metadata(value.integer != 0);
      case Kind::integer: return add_metadata(value.integer);
      case Kind::unsigned_integer: return add_metadata(static_cast<std::uint64_t>(value.integer));
      case Kind::real: return add_metadata(value.real);
      case Kind::string:
      case Kind::name: catalog_.metadata.emplace(metadata_name(), value.text); return;
      case Kind::list: return add_list(value.items, depth);
      case Kind::dict:
        for (std::size_t at = 0; at < value.items.size(); at += 2) {
          add_item(text_of_key(*value.items[at]), *value.items[at + 1], depth);
        }
        return;
      case Kind::call: return add_call(value.items[0]->text, value.items[1]->items, depth);
      case Kind::persistent: refuse("is a storage, and no tensor");
    }
  }

 private:
  std::string name() const { return key_.empty() ? std::string(stem_) : key_.substr(1); }

  [[noreturn]] void refuse(std::string_view reason) const {
    fail_unsupported_pickle(label_, fmt::format("{} {}", quote(name().substr(0, 100)), reason));
  }

  /// A value may be referred to many times over, so the pickle's size does not bound the work.
  void charge(std::uint64_t bytes) {
    constexpr std::uint64_t bytes_per_value = 64;
    if (bytes + bytes_per_value > budget_) {
      fail(label_, "its pickle unfolds to over the limit of 64 times its size, or of 200 MB");
    }
    budget_ -= bytes + bytes_per_value;
  }

  std::string text_of_key(const PickleValue& key) const {
    if (key.kind == Kind::integer) return std::to_string(key.integer);
    if (key.kind != Kind::string || !is_utf8(key.text))
      refuse("has a key that is no string or integer");
    return std::string(key.text);
  }

  void add_item(std::string_view key, const PickleValue& value, int depth) {
    const std::size_t outer = key_.size();
    key_.append(".").append(key);
    add(value, depth + 1);
    key_.resize(outer);
  }

  std::string metadata_name() const {
    std::string key(name());
    if (catalog_.metadata.contains(key) || catalog_.typed_metadata.contains(key)) {
      refuse("is the name of two values");
    }
    return key;
  }

  void add_metadata(MetadataValue value) {
    catalog_.typed_metadata.emplace(metadata_name(), std::move(value));
  }

  template <class Number>
  bool try_array(Values items, Kind kind, Number PickleValue::*field) {
    std::vector<Number> numbers;
    for (const PickleValue* item : items) {
      if (item->kind != kind) return false;
      numbers.push_back(item->*field);
    }
    charge(numbers.size() * sizeof(Number));
    add_metadata(MetadataArray{std::move(numbers)});
    return true;
  }

  void add_list(Values items, int depth) {
    if (items.empty() || try_array(items, Kind::integer, &PickleValue::integer) ||
        try_array(items, Kind::real, &PickleValue::real)) {
      return;
    }
    for (std::size_t at = 0; at < items.size(); ++at)
      add_item(std::to_string(at), *items[at], depth);
  }

  const PickleValue& argument(Values values, std::size_t position, Kind kind) const {
    if (position >= values.size() || values[position]->kind != kind) refuse("is malformed");
    return *values[position];
  }

  void add_call(std::string_view function, Values arguments, int depth) {
    if (function == tensor_v2 || function == tensor_v3)
      return add_tensor(arguments, function == tensor_v3);
    if (function == tensor_with_state) {
      const std::string_view inner = argument(arguments, 0, Kind::name).text;
      if (inner != tensor_v2 && inner != tensor_v3) refuse("is no plain tensor");
      return add_tensor(argument(arguments, 2, Kind::list).items, inner == tensor_v3);
    }
    if (std::ranges::count(tuples, function) != 0) return add_list(arguments, depth);
    if (std::ranges::count(wrappers, function) == 0 || arguments.empty())
      refuse(fmt::format("is made by {}", function));
    add(*arguments.front(), depth + 1);
  }

  std::vector<std::int64_t> sizes(const PickleValue& list) const {
    if (list.items.size() > max_rank) refuse("has more than 64 axes");
    std::vector<std::int64_t> values;
    for (std::size_t at = 0; at < list.items.size(); ++at) {
      values.push_back(argument(list.items, at, Kind::integer).integer);
      if (values.back() < 0) refuse("has a negative extent or stride");
    }
    return values;
  }

  /// The arguments are the storage, offset, shape, strides, requires_grad, hooks, perhaps the
  /// dtype, and perhaps flags. A storage is ("storage", its class, its key, device, size).
  void add_tensor(Values arguments, bool has_dtype) {
    const Values id = argument(argument(arguments, 0, Kind::persistent).items, 0, Kind::list).items;
    const std::string_view spelling =
        (has_dtype ? argument(arguments, 6, Kind::name) : argument(id, 1, Kind::name)).text;
    const std::optional<DType> dtype = dtype_named(pytorch_dtypes, spelling);
    const std::int64_t offset = argument(arguments, 1, Kind::integer).integer;
    std::vector<std::int64_t> shape = sizes(argument(arguments, 2, Kind::list));
    std::vector<std::int64_t> strides = sizes(argument(arguments, 3, Kind::list));
    if (!dtype || offset < 0 || shape.size() != strides.size()) refuse("is malformed");
    if (const std::size_t flags = has_dtype ? 7 : 6;
        flags < arguments.size() && !arguments[flags]->items.empty()) {
      refuse("is a lazily negated or conjugated view");
    }

    const std::string_view key = argument(id, 2, Kind::string).text;
    charge(key.size());
    const PyTorchStorage storage = storage_of_(key);
    const std::uint64_t element_bytes = (bits_of(*dtype) + 7) / 8;
    const bool is_empty = std::ranges::count(shape, 0) > 0;
    if (!is_empty) check_bounds(shape, strides, offset, storage.bytes / element_bytes);
    if (is_empty || is_row_major(shape, strides)) strides.clear();
    if (is_packed(*dtype)) {  // PyTorch counts pairs.
      if (!strides.empty() || shape.empty() || shape.back() > INT64_MAX / 2)
        refuse("is a four-bit view");
      shape.back() *= 2;
    }
    Record record{catalog_.intern_name(name()), catalog_.intern_shape(shape),
                  catalog_.intern({.spelling = std::string(spelling),
                                   .dtype = dtype,
                                   .big_endian = storage.big_endian && element_bytes > 1,
                                   .strides = std::move(strides)})};
    record.offset = storage.offset + (is_empty ? 0 : offset * element_bytes);
    record.bytes = bytes_needed(label_, record).value_or(0);
    record.member = storage.member;
    catalog_.records.push_back(record);
  }

  /// Also makes the stride of each axis of extent 1, which may be anything, 0.
  void check_bounds(std::span<const std::int64_t> shape, std::span<std::int64_t> strides,
                    std::uint64_t offset, std::uint64_t elements) const {
    bool fits = offset < elements;
    std::uint64_t left = elements - offset - 1;
    for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
      const std::uint64_t steps = shape[axis] - 1;
      if (steps == 0) strides[axis] = 0;
      fits = steps == 0 || static_cast<std::uint64_t>(strides[axis]) <= left / steps;
      left -= steps * strides[axis];
    }
    if (fits) return;
    fail(label_, "tensor {} reaches past the {} elements of its storage",
         quote(name().substr(0, 100)), elements);
  }

  static bool is_row_major(std::span<const std::int64_t> shape,
                           std::span<const std::int64_t> strides) {
    std::uint64_t expected = 1;
    for (std::size_t axis = shape.size(); axis-- > 0; expected *= shape[axis]) {
      if (shape[axis] != 1 && static_cast<std::uint64_t>(strides[axis]) != expected) return false;
    }
    return true;
  }

  Catalog& catalog_;
  const std::string& label_;
  std::string_view stem_;
  const StorageOf& storage_of_;
  std::uint64_t budget_;
  std::string key_;  // Each part has a dot before it.
};

}  // namespace

void list_state_dict(Catalog& catalog, std::string_view pickle, std::string_view stem,
                     const StateDict::StorageOf& storage_of) {
  const Pickle parsed(catalog.files.back().label(), pickle, is_known_name);
  StateDict(catalog, pickle.size(), stem, storage_of).add(parsed.root());
}

}  // namespace tenon::io
