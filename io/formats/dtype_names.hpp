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

/// What else `numpy.dtype` takes, and so what other programs write, as on a 64-bit Unix.
inline constexpr DTypeName numpy_aliases[] = {
    {"?", DType::boolean},
    {"b", DType::i8},
    {"B", DType::u8},
    {"h", DType::i16},
    {"H", DType::u16},
    {"i", DType::i32},
    {"I", DType::u32},
    {"l", DType::i64},
    {"L", DType::u64},
    {"q", DType::i64},
    {"Q", DType::u64},
    {"n", DType::i64},
    {"N", DType::u64},
    {"p", DType::i64},
    {"P", DType::u64},
    {"e", DType::f16},
    {"f", DType::f32},
    {"d", DType::f64},
    {"F", DType::c64},
    {"D", DType::c128},
    {"bool", DType::boolean},
    {"bool_", DType::boolean},
    {"int8", DType::i8},
    {"uint8", DType::u8},
    {"int16", DType::i16},
    {"uint16", DType::u16},
    {"int32", DType::i32},
    {"uint32", DType::u32},
    {"int64", DType::i64},
    {"uint64", DType::u64},
    {"float16", DType::f16},
    {"float32", DType::f32},
    {"float64", DType::f64},
    {"complex64", DType::c64},
    {"complex128", DType::c128},
    {"byte", DType::i8},
    {"ubyte", DType::u8},
    {"short", DType::i16},
    {"ushort", DType::u16},
    {"intc", DType::i32},
    {"uintc", DType::u32},
    {"int", DType::i64},
    {"int_", DType::i64},
    {"uint", DType::u64},
    {"long", DType::i64},
    {"ulong", DType::u64},
    {"longlong", DType::i64},
    {"ulonglong", DType::u64},
    {"intp", DType::i64},
    {"uintp", DType::u64},
    {"half", DType::f16},
    {"single", DType::f32},
    {"double", DType::f64},
    {"float", DType::f64},
    {"csingle", DType::c64},
    {"cdouble", DType::c128},
    {"complex", DType::c128},
};

/// The classes of PyTorch's storages, and its dtypes.
inline constexpr DTypeName pytorch_dtypes[] = {
    {"torch.FloatStorage", DType::f32},
    {"torch.BFloat16Storage", DType::bf16},
    {"torch.HalfStorage", DType::f16},
    {"torch.DoubleStorage", DType::f64},
    {"torch.LongStorage", DType::i64},
    {"torch.IntStorage", DType::i32},
    {"torch.ShortStorage", DType::i16},
    {"torch.CharStorage", DType::i8},
    {"torch.ByteStorage", DType::u8},
    {"torch.BoolStorage", DType::boolean},
    {"torch.ComplexFloatStorage", DType::c64},
    {"torch.ComplexDoubleStorage", DType::c128},
    {"torch.storage.UntypedStorage", DType::u8},
    {"torch.float32", DType::f32},
    {"torch.bfloat16", DType::bf16},
    {"torch.float16", DType::f16},
    {"torch.float64", DType::f64},
    {"torch.int64", DType::i64},
    {"torch.int32", DType::i32},
    {"torch.int16", DType::i16},
    {"torch.int8", DType::i8},
    {"torch.uint64", DType::u64},
    {"torch.uint32", DType::u32},
    {"torch.uint16", DType::u16},
    {"torch.uint8", DType::u8},
    {"torch.bool", DType::boolean},
    {"torch.complex64", DType::c64},
    {"torch.complex128", DType::c128},
    {"torch.float8_e4m3fn", DType::f8_e4m3},
    {"torch.float8_e5m2", DType::f8_e5m2},
    {"torch.float8_e4m3fnuz", DType::f8_e4m3fnuz},
    {"torch.float8_e5m2fnuz", DType::f8_e5m2fnuz},
    {"torch.float8_e8m0fnu", DType::f8_e8m0},
    {"torch.float4_e2m1fn_x2", DType::f4_e2m1},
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
