#include "conformance/reference.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

namespace tenon::test {
namespace {

static_assert(std::numeric_limits<Real>::digits >= 64, "the reference needs a wide long double");

constexpr Real infinite_real = std::numeric_limits<Real>::infinity();
constexpr Real nan_real = std::numeric_limits<Real>::quiet_NaN();

// In the order of the enumerators.
constexpr std::array<Format, 23> table = {{
    {DType::boolean, "bool", Kind::boolean, 8},
    {DType::i4, "i4", Kind::signed_integer, 4},
    {DType::u4, "u4", Kind::unsigned_integer, 4},
    {DType::i8, "i8", Kind::signed_integer, 8},
    {DType::u8, "u8", Kind::unsigned_integer, 8},
    {DType::i16, "i16", Kind::signed_integer, 16},
    {DType::u16, "u16", Kind::unsigned_integer, 16},
    {DType::i32, "i32", Kind::signed_integer, 32},
    {DType::u32, "u32", Kind::unsigned_integer, 32},
    {DType::i64, "i64", Kind::signed_integer, 64},
    {DType::u64, "u64", Kind::unsigned_integer, 64},
    {DType::f4_e2m1, "f4_e2m1", Kind::finite, 4, 1, 1},
    {DType::f8_e4m3, "f8_e4m3", Kind::no_infinity, 8, 3, 7},
    {DType::f8_e5m2, "f8_e5m2", Kind::ieee, 8, 2, 15},
    {DType::f8_e4m3fnuz, "f8_e4m3fnuz", Kind::unsigned_zero, 8, 3, 8},
    {DType::f8_e5m2fnuz, "f8_e5m2fnuz", Kind::unsigned_zero, 8, 2, 16},
    {DType::f8_e8m0, "f8_e8m0", Kind::power_of_two, 8, 0, 127},
    {DType::f16, "f16", Kind::ieee, 16, 10, 15},
    {DType::bf16, "bf16", Kind::ieee, 16, 7, 127},
    {DType::f32, "f32", Kind::ieee, 32, 23, 127},
    {DType::f64, "f64", Kind::ieee, 64, 52, 1023},
    {DType::c64, "c64", Kind::ieee, 32, 23, 127, 2},
    {DType::c128, "c128", Kind::ieee, 64, 52, 1023, 2},
}};
static_assert(table.size() == dtype_count, "a new dtype needs a row here");

/// The number of codes with the top bit clear.
std::uint64_t half_of_codes(const Format& format) { return format.mask() / 2 + 1; }

/// The magnitudes of a float of 16 bits or fewer, indexed by code. If it has an infinity, that
/// stands last, as the number which its code would otherwise be.
std::vector<double> enumerate(const Format& format) {
  std::vector<double> values;
  if (format.kind == Kind::power_of_two) {
    for (int code = 0; code < 255; ++code) values.push_back(std::ldexp(1.0, code - format.bias));
    return values;
  }
  const std::size_t per_exponent = std::size_t{1} << format.mantissa_bits;
  std::size_t count = half_of_codes(format);
  if (format.kind == Kind::ieee) count -= per_exponent - 1;
  if (format.kind == Kind::no_infinity) count -= 1;
  double spacing = std::ldexp(1.0, 1 - format.bias - format.mantissa_bits);
  values.push_back(0);
  while (values.size() < count) {
    values.push_back(values.back() + spacing);
    if (values.size() > per_exponent + 1 && (values.size() - 1) % per_exponent == 0) spacing *= 2;
  }
  return values;
}

const std::vector<double>& magnitudes(const Format& format) {
  static const auto all = [] {
    std::array<std::vector<double>, table.size()> lists;
    for (std::size_t row = 0; row < table.size(); ++row) {
      if (table[row].is_float() && table[row].bits <= 16) lists[row] = enumerate(table[row]);
    }
    return lists;
  }();
  return all[static_cast<std::size_t>(format.dtype)];
}

/// The code of the nearest magnitude.
std::uint64_t nearest(const Format& to, Real magnitude) {
  const std::vector<double>& values = magnitudes(to);
  if (magnitude <= values.front()) return 0;
  if (magnitude >= values.back()) return values.size() - 1;
  const std::uint64_t above =
      std::upper_bound(values.begin(), values.end(), magnitude) - values.begin();
  const Real midpoint = (values[above - 1] + values[above]) / 2;
  if (magnitude != midpoint) return magnitude < midpoint ? above - 1 : above;
  return to.kind == Kind::power_of_two || above % 2 == 0 ? above : above - 1;
}

Real decode_narrow_float(const Format& from, std::uint64_t code) {
  const std::vector<double>& values = magnitudes(from);
  if (from.kind == Kind::power_of_two) return code < values.size() ? values[code] : nan_real;
  const std::uint64_t half = half_of_codes(from);
  const std::uint64_t index = code < half ? code : code - half;
  if (index >= values.size() || (from.kind == Kind::unsigned_zero && code == half)) {
    return nan_real;
  }
  const bool is_infinite = from.kind == Kind::ieee && index == values.size() - 1;
  const Real magnitude = is_infinite ? infinite_real : values[index];
  return code < half ? magnitude : -magnitude;
}

std::uint64_t encode_narrow_float(const Format& to, Real value, bool clamp) {
  if (to.kind == Kind::power_of_two) return value >= 0 ? nearest(to, value) : to.mask();
  const std::uint64_t half = half_of_codes(to);
  // The top positive code is a NaN, or else +6.
  if (std::isnan(value)) return to.kind == Kind::unsigned_zero ? half : half - 1;
  std::uint64_t code = nearest(to, std::fabs(value));
  if (clamp && to.kind == Kind::ieee && code == magnitudes(to).size() - 1) --code;
  if (code == 0 && to.kind == Kind::unsigned_zero) return 0;
  return std::signbit(value) ? half + code : code;
}

/// The language's own conversion rounds once, to nearest even.
template <class Float>
Float round_to(Real value, bool clamp) {
  const auto rounded = static_cast<Float>(value);
  return clamp && std::isinf(rounded) ? std::copysign(std::numeric_limits<Float>::max(), rounded)
                                      : rounded;
}

/// Modulo 2^bits.
std::uint64_t wrap_integer(const Format& to, Real value) {
  const auto magnitude = static_cast<std::uint64_t>(std::fabs(value));
  return (value < 0 ? 0 - magnitude : magnitude) & to.mask();
}

std::uint64_t saturate_integer(const Format& to, Real value) {
  if (std::isnan(value)) return 0;
  const bool has_sign = to.kind == Kind::signed_integer;
  const Real lowest = has_sign ? -static_cast<Real>(half_of_codes(to)) : 0;
  const auto highest = static_cast<Real>(has_sign ? to.mask() / 2 : to.mask());
  return wrap_integer(to, std::clamp(value, lowest, highest));
}

}  // namespace

std::span<const Format> formats() { return table; }
const Format& format(DType dtype) { return table.at(static_cast<std::size_t>(dtype)); }

Real decode(const Format& from, std::uint64_t code) {
  if (from.kind == Kind::boolean) return code != 0 ? 1 : 0;
  if (from.is_integer()) {
    const bool negative = from.kind == Kind::signed_integer && code >= half_of_codes(from);
    return negative ? -static_cast<Real>(from.mask() - code + 1) : static_cast<Real>(code);
  }
  if (from.bits == 64) return std::bit_cast<double>(code);
  if (from.bits == 32) return std::bit_cast<float>(static_cast<std::uint32_t>(code));
  return decode_narrow_float(from, code);
}

std::uint64_t encode(const Format& to, Real value, bool clamp) {
  if (to.kind == Kind::boolean) return value != 0 ? 1 : 0;
  if (to.is_integer()) return saturate_integer(to, value);
  if (to.bits == 64) return std::bit_cast<std::uint64_t>(round_to<double>(value, clamp));
  if (to.bits == 32) return std::bit_cast<std::uint32_t>(round_to<float>(value, clamp));
  return encode_narrow_float(to, value, clamp);
}

Code Conversion::operator()(Code input) const {
  if (keeps_bits()) return input;
  const Real value = decode(from, input.real);
  if (from.is_integer() && to.is_integer() && !clamp) return {wrap_integer(to, value)};
  return {encode(to, value, clamp),
          from.parts == 2 ? encode(to, decode(from, input.imaginary), clamp) : 0};
}

bool Conversion::accepts(Code expected, Code actual) const {
  const auto agree = [&](std::uint64_t one, std::uint64_t other) {
    return one == other ||
           (!keeps_bits() && std::isnan(decode(to, one)) && std::isnan(decode(to, other)));
  };
  return agree(expected.real, actual.real) && agree(expected.imaginary, actual.imaginary);
}

}  // namespace tenon::test
