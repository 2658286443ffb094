// Dtypes and the C++ types that stand for them. plugin/dtype.hpp has the enum and its traits.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "tenon/export.hpp"
#include "tenon/plugin/dtype.hpp"
#include "tenon/small_float.hpp"

namespace tenon {

inline constexpr std::array<DType, dtype_count> all_dtypes = [] {
  std::array<DType, dtype_count> dtypes{};
  for (std::size_t i = 0; i < dtypes.size(); ++i) dtypes[i] = static_cast<DType>(i);
  return dtypes;
}();

/// Ignores case, and takes NumPy's, PyTorch's and safetensors' names too. "float" is refused, since
/// NumPy and PyTorch disagree on it, and so is "int".
TENON_API DType parse_dtype(std::string_view name);

/// Rounded up to a whole byte. Throws `std::overflow_error` above 2^63 - 1.
TENON_API std::size_t storage_bytes(DType dtype, std::size_t count);

TENON_API std::ostream& operator<<(std::ostream& out, DType dtype);

/// The C++ type of one value. Four-bit types have the next wider one, which holds them exactly.
template <DType Type>
using HostType = std::tuple_element_t<
    static_cast<std::size_t>(Type),
    std::tuple<bool, std::int8_t, std::uint8_t, std::int8_t, std::uint8_t, std::int16_t,
               std::uint16_t, std::int32_t, std::uint32_t, std::int64_t, std::uint64_t, Float8E4M3,
               Float8E4M3, Float8E5M2, Float8E4M3Fnuz, Float8E5M2Fnuz, Float8E8M0, Float16,
               BFloat16, float, double, std::complex<float>, std::complex<double>>>;

namespace detail {

template <class T>
struct DTypeOf {};
template <class T>
requires std::is_arithmetic_v<T>
struct DTypeOf<T> : std::integral_constant<DType, arithmetic_dtype<T>()> {
};
template <DType Type>
struct DTypeOf<SmallFloat<Type>> : std::integral_constant<DType, Type> {};
template <>
struct DTypeOf<std::complex<float>> : std::integral_constant<DType, DType::c64> {};
template <>
struct DTypeOf<std::complex<double>> : std::integral_constant<DType, DType::c128> {};

}  // namespace detail

/// A C++ type, const or not, that is stored as some dtype is.
template <class T>
concept Element = requires {
  detail::DTypeOf<std::remove_cv_t<T>>::value;
};

template <Element T>
inline constexpr DType dtype_of = detail::DTypeOf<std::remove_cv_t<T>>::value;

}  // namespace tenon
