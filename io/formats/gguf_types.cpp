#include "formats/gguf_types.hpp"

#include <charconv>
#include <locale>

namespace tenon::io {
namespace {

constexpr std::pair<std::uint32_t, DType> plain_types[] = {
    {0, DType::f32},  {1, DType::f16},  {24, DType::i8},  {25, DType::i16},
    {26, DType::i32}, {27, DType::i64}, {28, DType::f64}, {30, DType::bf16}};

struct OpaqueType {
  std::uint32_t number;
  std::string_view name;
  int block_elements;
  int block_bytes;
};

/// ggml and the gguf package disagree on the size of Q8_1's block.
constexpr OpaqueType opaque_types[] = {
    {9, "Q8_1", 32, 0},      {15, "Q8_K", 256, 292},   {16, "IQ2_XXS", 256, 66},
    {17, "IQ2_XS", 256, 74}, {18, "IQ3_XXS", 256, 98}, {19, "IQ1_S", 256, 50},
    {21, "IQ3_S", 256, 110}, {22, "IQ2_S", 256, 82},   {29, "IQ1_M", 256, 56},
    {34, "TQ1_0", 256, 54},  {35, "TQ2_0", 256, 66},   {40, "NVFP4", 64, 36},
    {41, "Q1_0", 128, 18}};

/// Pairs of a tensor type and a file type. A K format's is that of its "small" mix.
constexpr std::pair<std::uint32_t, std::uint32_t> file_types[] = {
    {0, 0},   {1, 1},   {2, 2},   {3, 3},   {6, 8},   {7, 9},   {8, 7},   {10, 10},
    {11, 11}, {12, 14}, {13, 16}, {14, 18}, {20, 25}, {23, 30}, {30, 32}, {39, 38}};

constexpr std::string_view unknown_prefix = "TYPE_";

std::string in_capitals(std::string_view name) {
  std::string text(name);
  for (char& each : text) each = std::toupper(each, std::locale::classic());
  return text;
}

}  // namespace

GgufType gguf_type(std::uint32_t number) {
  for (const auto& [known, dtype] : plain_types) {
    if (known == number) return {{in_capitals(name_of(dtype)), dtype}, 1, bits_of(dtype) / 8};
  }
  for (int index = 0; index < quant_format_count; ++index) {
    const auto format = static_cast<QuantFormat>(index);
    if (gguf_type_of(format) != number) continue;
    return {{.spelling = in_capitals(name_of(format)), .dtype = {}, .format = format},
            block_elements_of(format),
            block_bytes_of(format)};
  }
  for (const OpaqueType& type : opaque_types) {
    if (type.number != number) continue;
    return {{std::string(type.name), {}}, type.block_elements, type.block_bytes};
  }
  return {{std::string(unknown_prefix) + std::to_string(number), {}}};
}

std::optional<std::uint32_t> gguf_number_of(DType dtype) {
  for (const auto& [number, known] : plain_types) {
    if (known == dtype) return number;
  }
  return std::nullopt;
}

std::optional<std::uint32_t> gguf_number_of(std::string_view opaque_spelling) {
  for (const OpaqueType& type : opaque_types) {
    if (type.name == opaque_spelling) return type.number;
  }
  if (!opaque_spelling.starts_with(unknown_prefix)) return std::nullopt;
  std::uint32_t number = 0;
  std::from_chars(opaque_spelling.data() + unknown_prefix.size(),
                  opaque_spelling.data() + opaque_spelling.size(), number);
  if (gguf_type(number).encoding.spelling != opaque_spelling) return std::nullopt;
  return number;
}

std::optional<std::uint32_t> gguf_file_type_of(std::uint32_t number) {
  for (const auto& [tensor_type, file_type] : file_types) {
    if (tensor_type == number) return file_type;
  }
  return std::nullopt;
}

}  // namespace tenon::io
