// The element types, and the one table that describes them.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tenon {

namespace rules {
using std::int32_t;
using std::uint64_t;
constexpr int32_t leading_zeros(uint64_t value) { return std::countl_zero(value); }
#define TENON_RULE constexpr
#include "tenon/plugin/number_rules.h"
#undef TENON_RULE
}  // namespace rules

/// The values are part of the ABI. Four-bit types are packed, low nibble first.
enum class DType : std::int32_t {
  boolean = 0,
  i4 = 1,
  u4 = 2,
  i8 = 3,
  u8 = 4,
  i16 = 5,
  u16 = 6,
  i32 = 7,
  u32 = 8,
  i64 = 9,
  u64 = 10,
  f4_e2m1 = 11,
  f8_e4m3 = 12,
  f8_e5m2 = 13,
  f8_e4m3fnuz = 14,
  f8_e5m2fnuz = 15,
  f8_e8m0 = 16,
  f16 = 17,
  bf16 = 18,
  f32 = 19,
  f64 = 20,
  c64 = 21,
  c128 = 22,
};

inline constexpr int dtype_count = 23;

namespace detail {

struct DTypeRow {
  std::string_view name;
  rules::NumberFormat format;
  int parts = 1;
};

constexpr rules::NumberFormat integer_format(int bits, bool is_signed) {
  const std::uint64_t max_code = rules::low_bits(is_signed ? bits - 1 : bits);
  return {rules::encoding_integer, bits, 0, 0, max_code, 0, is_signed, false, false};
}

constexpr rules::NumberFormat ieee_format(int exponent_bits, int mantissa_bits) {
  const std::uint64_t infinity = rules::low_bits(exponent_bits) << mantissa_bits;
  const std::uint64_t quiet_nan = infinity | (std::uint64_t{1} << (mantissa_bits - 1));
  const int bits = 1 + exponent_bits + mantissa_bits;
  const int bias = (1 << (exponent_bits - 1)) - 1;
  return {
      rules::encoding_float, bits, mantissa_bits, bias, infinity - 1, quiet_nan, true, true, true};
}

inline constexpr DTypeRow dtype_table[dtype_count] = {
    {"bool", {rules::encoding_bool, 8, 0, 0, 1, 0, false, false, false}},
    {"i4", integer_format(4, true)},
    {"u4", integer_format(4, false)},
    {"i8", integer_format(8, true)},
    {"u8", integer_format(8, false)},
    {"i16", integer_format(16, true)},
    {"u16", integer_format(16, false)},
    {"i32", integer_format(32, true)},
    {"u32", integer_format(32, false)},
    {"i64", integer_format(64, true)},
    {"u64", integer_format(64, false)},
    {"f4_e2m1", {rules::encoding_float, 4, 1, 1, 0x7, 0x7, true, false, true}},
    {"f8_e4m3", {rules::encoding_float, 8, 3, 7, 0x7E, 0x7F, true, false, true}},
    {"f8_e5m2", ieee_format(5, 2)},
    {"f8_e4m3fnuz", {rules::encoding_float, 8, 3, 8, 0x7F, 0x80, true, false, false}},
    {"f8_e5m2fnuz", {rules::encoding_float, 8, 2, 16, 0x7F, 0x80, true, false, false}},
    {"f8_e8m0", {rules::encoding_power_of_two, 8, 0, 127, 0xFE, 0xFF, false, false, false}},
    {"f16", ieee_format(5, 10)},
    {"bf16", ieee_format(8, 7)},
    {"f32", ieee_format(8, 23)},
    {"f64", ieee_format(11, 52)},
    {"c64", ieee_format(8, 23), 2},
    {"c128", ieee_format(11, 52), 2},
};

constexpr const DTypeRow& row_of(DType dtype) { return dtype_table[static_cast<int>(dtype)]; }

}  // namespace detail

/// False for a value from a newer runtime, which a backend must decline. The other functions here
/// need a known dtype.
constexpr bool is_known(DType dtype) { return static_cast<std::uint32_t>(dtype) < dtype_count; }

constexpr std::string_view name_of(DType dtype) { return detail::row_of(dtype).name; }

/// For a complex dtype, the format of each part.
constexpr const rules::NumberFormat& format_of(DType dtype) { return detail::row_of(dtype).format; }

constexpr int bits_of(DType dtype) { return format_of(dtype).bits * detail::row_of(dtype).parts; }
constexpr bool is_packed(DType dtype) { return format_of(dtype).bits < 8; }
constexpr bool is_signed(DType dtype) { return format_of(dtype).is_signed; }
constexpr bool is_complex(DType dtype) { return detail::row_of(dtype).parts == 2; }

/// Not bool.
constexpr bool is_integer(DType dtype) {
  return format_of(dtype).encoding == rules::encoding_integer;
}

/// Not complex.
constexpr bool is_floating(DType dtype) {
  return format_of(dtype).encoding >= rules::encoding_float && !is_complex(dtype);
}

/// For a four-bit dtype, the 8-bit one that holds all its values; else `dtype`.
constexpr DType unpacked(DType dtype) {
  if (!is_packed(dtype)) return dtype;
  if (is_floating(dtype)) return DType::f8_e4m3;
  return is_signed(dtype) ? DType::i8 : DType::u8;
}

/// A set of dtypes is the `|` of these.
constexpr std::uint64_t dtype_bit(DType dtype) {
  return std::uint64_t{1} << static_cast<int>(dtype);
}

}  // namespace tenon
