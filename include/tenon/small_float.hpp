// Value types for the floats that C++ lacks.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "tenon/plugin/dtype.hpp"

namespace tenon {
namespace detail {

/// The dtype of a built-in arithmetic type.
template <class T>
constexpr DType arithmetic_dtype() {
  static_assert(sizeof(T) <= 8, "no dtype holds this type");
  constexpr DType signed_types[] = {DType::i8, DType::i16, DType::i32, DType::i64};
  constexpr DType unsigned_types[] = {DType::u8, DType::u16, DType::u32, DType::u64};
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::f32 : DType::f64;
  return (std::is_signed_v<T> ? signed_types : unsigned_types)[std::countr_zero(sizeof(T))];
}

template <std::size_t Bytes>
using Unsigned =
    std::conditional_t<Bytes <= 2, std::conditional_t<Bytes == 1, std::uint8_t, std::uint16_t>,
                       std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>;

}  // namespace detail

/// Stored exactly as a tensor's element is. It converts from any arithmetic type with one rounding,
/// and to `float`, in which arithmetic and comparisons happen.
template <DType Type>
class SmallFloat {
 public:
  using Bits = detail::Unsigned<bits_of(Type) / 8>;
  static constexpr DType dtype = Type;

  SmallFloat() = default;

  template <class T>
  requires std::is_arithmetic_v<T>
  constexpr SmallFloat(T value)
      : bits_(static_cast<Bits>(rules::convert_code(
            format_of(detail::arithmetic_dtype<T>()),
            std::bit_cast<detail::Unsigned<sizeof(T)>>(value), format_of(Type), false))) {}

  constexpr operator float() const {
    return std::bit_cast<float>(static_cast<std::uint32_t>(
        rules::convert_code(format_of(Type), bits_, format_of(DType::f32), false)));
  }

  static constexpr SmallFloat from_bits(Bits bits) { return std::bit_cast<SmallFloat>(bits); }
  constexpr Bits bits() const { return bits_; }

 private:
  Bits bits_;
};

using Float16 = SmallFloat<DType::f16>;
using BFloat16 = SmallFloat<DType::bf16>;
using Float8E4M3 = SmallFloat<DType::f8_e4m3>;
using Float8E5M2 = SmallFloat<DType::f8_e5m2>;
using Float8E4M3Fnuz = SmallFloat<DType::f8_e4m3fnuz>;
using Float8E5M2Fnuz = SmallFloat<DType::f8_e5m2fnuz>;
using Float8E8M0 = SmallFloat<DType::f8_e8m0>;

}  // namespace tenon
