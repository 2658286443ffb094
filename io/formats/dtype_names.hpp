// How the formats spell dtypes.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "tenon/dtype.hpp"

namespace tenon::io {

using DTypeName = std::pair<std::string_view, DType>;

inline constexpr DTypeName safetensors_dtypes[] = {
    {"F32", DType::f32},
    {"BF16", DType::bf16},
    {"F16", DType::f16},
    {"F64", DType::f64},
    {"F8_E4M3", DType::f8_e4m3},
    {"F8_E5M2", DType::f8_e5m2},
    {"F8_E4M3FNUZ", DType::f8_e4m3fnuz},
    {"F8_E5M2FNUZ", DType::f8_e5m2fnuz},
    {"F8_E8M0", DType::f8_e8m0},
    {"F4", DType::f4_e2m1},
    {"BOOL", DType::boolean},
    {"I8", DType::i8},
    {"U8", DType::u8},
    {"I16", DType::i16},
    {"U16", DType::u16},
    {"I32", DType::i32},
    {"U32", DType::u32},
    {"I64", DType::i64},
    {"U64", DType::u64},
    {"C64", DType::c64},
};

/// Less the byte order.
inline constexpr DTypeName numpy_dtypes[] = {
    {"f4", DType::f32}, {"f8", DType::f64},   {"f2", DType::f16}, {"b1", DType::boolean},
    {"i1", DType::i8},  {"u1", DType::u8},    {"i2", DType::i16}, {"u2", DType::u16},
    {"i4", DType::i32}, {"u4", DType::u32},   {"i8", DType::i64}, {"u8", DType::u64},
    {"c8", DType::c64}, {"c16", DType::c128},
};

/// Absent for a dtype that Tenon lacks. The match is exact, as in the formats' own libraries.
inline std::optional<DType> dtype_named(std::span<const DTypeName> names, std::string_view name) {
  for (const auto& [spelling, dtype] : names) {
    if (spelling == name) return dtype;
  }
  return std::nullopt;
}

/// Empty for a dtype that the format lacks.
inline std::string_view spelling_of(std::span<const DTypeName> names, DType dtype) {
  for (const auto& [spelling, known] : names) {
    if (known == dtype) return spelling;
  }
  return {};
}

}  // namespace tenon::io
