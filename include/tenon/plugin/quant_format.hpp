// The block formats of quantised weights, which are GGUF's, and the one table that describes them.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace tenon {

/// The values are part of the ABI.
enum class QuantFormat : std::int32_t {
  q4_0 = 0,
  q4_1 = 1,
  q5_0 = 2,
  q5_1 = 3,
  q8_0 = 4,
  q2_k = 5,
  q3_k = 6,
  q4_k = 7,
  q5_k = 8,
  q6_k = 9,
  iq4_nl = 10,
  iq4_xs = 11,
  mxfp4 = 12,
};

inline constexpr int quant_format_count = 13;

namespace rules {

using std::int32_t;
using std::int8_t;
using std::uint32_t;
using std::uint8_t;
constexpr float float_of_bits(uint32_t bits) { return std::bit_cast<float>(bits); }
#define TENON_RULE constexpr
#define TENON_TABLE inline constexpr
#define TENON_GLOBAL
#include "tenon/plugin/quant_rules.h"
#undef TENON_GLOBAL
#undef TENON_TABLE
#undef TENON_RULE

struct QuantFormatRow {
  std::string_view name;
  std::uint32_t gguf_type;
  QuantLayout layout;
};

// clang-format off
inline constexpr QuantFormatRow quant_format_table[quant_format_count] = {
    // Name, GGUF's type, {elements, bytes, sub-block, scaling, place of d, levels,
    //  {the values' low bits, high bits, zero point}, {the same of the scales}}
    {"q4_0", 2, {32, 18, 32, scaling_block, 0, levels_linear,
        {{2, 4, 16}, {}, 8}, {}}},
    {"q4_1", 3, {32, 20, 32, scaling_block_with_min, 0, levels_linear,
        {{4, 4, 16}, {}, 0}, {}}},
    {"q5_0", 6, {32, 22, 32, scaling_block, 0, levels_linear,
        {{6, 4, 16}, {2, 1, 1}, 16}, {}}},
    {"q5_1", 7, {32, 24, 32, scaling_block_with_min, 0, levels_linear,
        {{8, 4, 16}, {4, 1, 1}, 0}, {}}},
    {"q8_0", 8, {32, 34, 32, scaling_block, 0, levels_linear,
        {{2, 8, 32}, {}, 128}, {}}},
    {"q2_k", 10, {256, 84, 16, scaling_sub_block_with_min, 80, levels_linear,
        {{16, 2, 32}, {}, 0}, {{0, 4, 16}, {}, 0}}},
    {"q3_k", 11, {256, 110, 16, scaling_sub_block, 108, levels_linear,
        {{32, 2, 32}, {0, 1, 32}, 4}, {{96, 4, 8}, {104, 2, 4}, 32}}},
    {"q4_k", 12, {256, 144, 32, scaling_six_bit_with_min, 0, levels_linear,
        {{16, 4, 32}, {}, 0}, {{4, 6, 1}, {}, 0}}},
    {"q5_k", 13, {256, 176, 32, scaling_six_bit_with_min, 0, levels_linear,
        {{48, 4, 32}, {16, 1, 32}, 0}, {{4, 6, 1}, {}, 0}}},
    {"q6_k", 14, {256, 210, 16, scaling_sub_block, 208, levels_linear,
        {{0, 4, 64}, {128, 2, 32}, 32}, {{192, 8, 16}, {}, 128}}},
    {"iq4_nl", 20, {32, 18, 32, scaling_block, 0, levels_iq4,
        {{2, 4, 16}, {}, 0}, {}}},
    {"iq4_xs", 23, {256, 136, 32, scaling_sub_block, 0, levels_iq4,
        {{8, 4, 16}, {}, 0}, {{4, 4, 1}, {2, 2, 1}, 32}}},
    {"mxfp4", 39, {32, 17, 32, scaling_power_of_two, 0, levels_e2m1,
        {{1, 4, 16}, {}, 0}, {}}},
};
// clang-format on

}  // namespace rules

/// False for a value from a newer runtime, which a backend must decline. The other functions here
/// need a known format.
constexpr bool is_known(QuantFormat format) {
  return static_cast<std::uint32_t>(format) < quant_format_count;
}

constexpr std::string_view name_of(QuantFormat format) {
  return rules::quant_format_table[static_cast<int>(format)].name;
}

/// The number of the tensor type in a GGUF file.
constexpr std::uint32_t gguf_type_of(QuantFormat format) {
  return rules::quant_format_table[static_cast<int>(format)].gguf_type;
}

constexpr const rules::QuantLayout& layout_of(QuantFormat format) {
  return rules::quant_format_table[static_cast<int>(format)].layout;
}

constexpr std::int64_t block_elements_of(QuantFormat format) {
  return layout_of(format).block_elements;
}
constexpr std::int64_t block_bytes_of(QuantFormat format) { return layout_of(format).block_bytes; }

/// Of a row of whole blocks.
constexpr std::int64_t row_bytes_of(QuantFormat format, std::int64_t elements) {
  return elements / block_elements_of(format) * block_bytes_of(format);
}

}  // namespace tenon
