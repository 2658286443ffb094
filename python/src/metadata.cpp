#include "metadata.hpp"

#include "values.hpp"

namespace tenon::python {
namespace {

/// A vocabulary may have tokens that are not UTF-8. This handler keeps their bytes.
constexpr const char* keep_bytes = "surrogateescape";

struct ToPython {
  template <class Number>
  nb::object operator()(Number value) const {
    return nb::cast(value);
  }

  nb::object operator()(const std::string& text) const {
    return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), keep_bytes));
  }

  nb::object operator()(const MetadataArray& array) const {
    nb::list values;
    const auto append = [&]<class T>(const std::vector<T>& items) {
      for (const T& item : items) values.append((*this)(item));
    };
    std::visit(append, array.items);
    return nb::make_tuple(array.items.index(), values);
  }
};

template <class Variant>
Variant of_type(nb::handle pair) {
  const auto index = nb::cast<std::size_t>(pair[0]);
  if (index >= std::variant_size_v<Variant>)
    throw nb::value_error("there is no such type of metadata");
  return detail::variant_with_index<Variant>(index);
}

template <class T>
T from_python(nb::handle value) {
  if constexpr (std::is_same_v<T, std::string>) {
    const nb::bytes bytes(checked(PyUnicode_AsEncodedString(value.ptr(), "utf-8", keep_bytes)));
    return {bytes.c_str(), bytes.size()};
  } else if constexpr (std::is_same_v<T, MetadataArray>) {
    MetadataArray array{of_type<decltype(MetadataArray::items)>(value)};
    const auto fill = [&]<class Item>(std::vector<Item>& items) {
      for (const nb::handle each : nb::object(value[1])) items.push_back(from_python<Item>(each));
    };
    std::visit(fill, array.items);
    return array;
  } else {
    return nb::cast<T>(value);
  }
}

}  // namespace

nb::dict metadata_of(const Metadata& texts, const TypedMetadata& values) {
  nb::dict typed;
  const auto add = [&](const std::string& key, const MetadataValue& value) {
    typed[ToPython()(key)] = nb::make_tuple(value.index(), std::visit(ToPython(), value));
  };
  for (const auto& [key, value] : values) add(key, value);
  for (const auto& [key, text] : texts) add(key, text);
  return typed;
}

void set_metadata(Weights& weights, const nb::dict& typed) {
  for (const auto [name, pair] : typed) {
    auto value = of_type<MetadataValue>(pair);
    const nb::object given = pair[1];
    std::visit([&]<class T>(T& held) { held = from_python<T>(given); }, value);
    const auto key = from_python<std::string>(name);
    if (auto* const text = std::get_if<std::string>(&value)) {
      weights.metadata()[key] = std::move(*text);
    } else {
      weights.typed_metadata()[key] = std::move(value);
    }
  }
}

}  // namespace tenon::python
