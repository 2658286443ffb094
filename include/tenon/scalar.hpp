// One value of any dtype, and the limits of each dtype.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <stdexcept>

#include "tenon/dtype.hpp"

namespace tenon {

class Scalar {
 public:
  template <Element T>
  constexpr Scalar(T value) : dtype_(dtype_of<T>) {
    if constexpr (is_complex(dtype_of<T>)) {
      real_ = Scalar(value.real()).bits();
      imaginary_ = Scalar(value.imag()).bits();
    } else {
      real_ = std::bit_cast<detail::Unsigned<sizeof(T)>>(value);
    }
  }

  static constexpr Scalar from_bits(DType dtype, std::uint64_t bits, std::uint64_t imaginary = 0) {
    return {dtype, bits, imaginary};
  }

  constexpr DType dtype() const { return dtype_; }
  constexpr std::uint64_t bits() const { return real_; }
  constexpr std::uint64_t imaginary_bits() const { return imaginary_; }

  /// Converts as a copy does.
  constexpr Scalar to(DType dtype) const {
    if (dtype == dtype_) return *this;
    if (is_complex(dtype_) && !is_complex(dtype)) {
      throw std::invalid_argument("cannot convert a complex value to a real dtype");
    }
    const auto convert = [&](std::uint64_t code) {
      return rules::convert_code(format_of(dtype_), code, format_of(dtype), false);
    };
    return {dtype, convert(real_), is_complex(dtype_) ? convert(imaginary_) : 0};
  }

  /// As `to`, but a number that does not fit, so that it would wrap, saturate or become infinite,
  /// is a `std::overflow_error` that names `operation`. Rounding and truncation are allowed.
  TENON_API Scalar checked_to(DType dtype, const char* operation) const;

  template <Element T>
  constexpr T to() const {
    const Scalar value = to(dtype_of<T>);
    if constexpr (is_complex(dtype_of<T>)) {
      using Part = typename T::value_type;
      return {as<Part>(value.real_), as<Part>(value.imaginary_)};
    } else if constexpr (dtype_of<T> == DType::boolean) {
      return value.real_ != 0;
    } else {
      return as<T>(value.real_);
    }
  }

 private:
  constexpr Scalar(DType dtype, std::uint64_t real, std::uint64_t imaginary)
      : dtype_(dtype), real_(real), imaginary_(imaginary) {}

  template <class T>
  static constexpr T as(std::uint64_t bits) {
    return std::bit_cast<T>(static_cast<detail::Unsigned<sizeof(T)>>(bits));
  }

  DType dtype_;
  std::uint64_t real_ = 0;
  std::uint64_t imaginary_ = 0;
};

/// Finite values, each exact in the dtype itself. A complex dtype has those of its parts.
struct Limits {
  Scalar lowest;
  Scalar max;
  Scalar smallest_normal;    ///< 1 for integers and bool.
  Scalar smallest_positive;  ///< 1 for integers and bool.
  Scalar epsilon;            ///< The step from 1 to the next value.
};

constexpr Limits limits_of(DType dtype) {
  if (is_complex(dtype)) dtype = dtype == DType::c64 ? DType::f32 : DType::f64;
  const rules::NumberFormat& format = format_of(dtype);
  const auto code = [&](std::uint64_t bits) { return Scalar::from_bits(dtype, bits); };
  const std::uint64_t sign = rules::sign_bit(format);
  const Scalar max = code(format.max_code);
  if (!is_floating(dtype)) return {code(sign), max, code(1), code(1), code(1)};
  if (dtype == DType::f8_e8m0) return {code(0), max, code(0), code(0), Scalar(1).to(dtype)};
  const std::uint64_t steps = std::uint64_t{1} << format.mantissa_bits;
  return {code(sign | format.max_code), max, code(steps), code(1),
          Scalar(1.0 / static_cast<double>(steps)).to(dtype)};
}

}  // namespace tenon

template <tenon::DType Type>
class std::numeric_limits<tenon::SmallFloat<Type>> {  // NOLINT(*-std-namespace-modification)
  using T = tenon::SmallFloat<Type>;
  static constexpr tenon::Limits limits = tenon::limits_of(Type);

 public:
  static constexpr bool is_specialized = true;
  static constexpr bool is_signed = tenon::is_signed(Type);
  static constexpr bool is_integer = false;
  static constexpr bool is_exact = false;
  static constexpr bool is_bounded = true;
  static constexpr bool has_infinity = tenon::format_of(Type).has_infinity;
  static constexpr bool has_quiet_NaN = true;  // NOLINT(readability-identifier-naming): standard.
  static constexpr int radix = 2;
  static constexpr int digits = tenon::format_of(Type).mantissa_bits + 1;

  static constexpr T lowest() { return limits.lowest.template to<T>(); }
  static constexpr T max() { return limits.max.template to<T>(); }
  static constexpr T min() { return limits.smallest_normal.template to<T>(); }
  static constexpr T denorm_min() { return limits.smallest_positive.template to<T>(); }
  static constexpr T epsilon() { return limits.epsilon.template to<T>(); }
  static constexpr T infinity() { return numeric_limits<float>::infinity(); }
  // NOLINTNEXTLINE(readability-identifier-naming): standard.
  static constexpr T quiet_NaN() { return numeric_limits<float>::quiet_NaN(); }
};
