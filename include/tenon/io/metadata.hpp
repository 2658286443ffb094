// What a checkpoint says besides its tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tenon/export.hpp"

namespace tenon {

/// Text, which is all that safetensors and .npz files hold.
using Metadata = std::map<std::string, std::string>;

/// Items of one type. The alternatives are in the order of `MetadataValue`'s.
struct MetadataArray {
  using Items =
      std::variant<std::vector<std::uint8_t>, std::vector<std::int8_t>, std::vector<std::uint16_t>,
                   std::vector<std::int16_t>, std::vector<std::uint32_t>, std::vector<std::int32_t>,
                   std::vector<float>, std::vector<bool>, std::vector<std::string>,
                   std::vector<MetadataArray>, std::vector<std::uint64_t>,
                   std::vector<std::int64_t>, std::vector<double>>;

  MetadataArray() = default;
  explicit MetadataArray(Items values) : items(std::move(values)) {}

  // libstdc++ 12 crashes if the copy constructor of such a variant runs out of memory.
  MetadataArray(const MetadataArray& other)
      : items(std::visit([](auto copy) { return Items(std::move(copy)); }, other.items)) {}
  MetadataArray(MetadataArray&&) = default;
  MetadataArray& operator=(const MetadataArray&) = default;
  MetadataArray& operator=(MetadataArray&&) = default;

  bool operator==(const MetadataArray& other) const { return items == other.items; }

  Items items;
};

/// Its `index()` is GGUF's number for the type.
using MetadataValue = std::variant<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t,
                                   std::uint32_t, std::int32_t, float, bool, std::string,
                                   MetadataArray, std::uint64_t, std::int64_t, double>;

/// The numbers, bools and arrays of a GGUF or PyTorch file, whose strings are in its `Metadata`.
/// Formats that hold only text get each as JSON. If both have a key, the text is saved.
using TypedMetadata = std::map<std::string, MetadataValue>;

namespace detail {

/// A variant that holds the default value of its alternative `index`, which exists.
template <class Variant, std::size_t First = 0>
Variant variant_with_index(std::size_t index) {
  if constexpr (First + 1 < std::variant_size_v<Variant>) {
    if (index != First) return variant_with_index<Variant, First + 1>(index);
  }
  return Variant(std::in_place_index<First>);
}

}  // namespace detail

/// For people, as `u32 7` or `string[49152] ["a", "b", ...]`.
TENON_IO_API std::string to_string(const MetadataValue& value, std::size_t max_items = 8);

/// Floats that are not finite become strings, and bytes that are not UTF-8 become U+FFFD.
TENON_IO_API std::string to_json(const MetadataValue& value);

}  // namespace tenon
