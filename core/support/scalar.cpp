#include "tenon/scalar.hpp"

#include "support/errors.hpp"

namespace tenon {
namespace {

/// Of one real value, or one part of a complex one.
bool fits(const rules::NumberFormat& from, std::uint64_t code, const rules::NumberFormat& to) {
  const rules::Number number = rules::decode_number(from, code);
  if (to.encoding == rules::encoding_bool) return true;
  if (number.nan)
    return to.encoding != rules::encoding_integer && rules::decode_number(to, to.nan_code).nan;
  if (number.infinite) return to.has_infinity;
  if (number.significand == 0) return true;
  if (to.encoding == rules::encoding_integer) {
    return rules::floor_log2(number) < to.bits &&
           rules::encode_integer(to, number, true) == rules::encode_integer(to, number, false) &&
           (to.is_signed || !number.negative || rules::floor_log2(number) < 0);
  }
  if (number.negative && !to.is_signed) return false;
  // Rounded as if the format went on past its largest value.
  rules::NumberFormat wider = to;
  ++wider.max_code;
  wider.has_infinity = wider.is_signed = false;
  return rules::convert_code(from, code, wider, false) <= to.max_code;
}

std::string text_of(Scalar value) {
  if (is_complex(value.dtype())) {
    const auto number = value.to<std::complex<double>>();
    return fmt::format("{}{:+}i", number.real(), number.imag());
  }
  if (value.dtype() == DType::f32) return fmt::format("{}", value.to<float>());
  if (is_floating(value.dtype())) return fmt::format("{}", value.to<double>());
  return is_signed(value.dtype()) ? fmt::format("{}", value.to<std::int64_t>())
                                  : fmt::format("{}", value.to<std::uint64_t>());
}

}  // namespace

Scalar Scalar::checked_to(DType dtype, const char* operation) const {
  if (dtype == dtype_) return *this;
  const Scalar result = to(dtype);
  const rules::NumberFormat& target = format_of(dtype);
  const bool is_inside = (result.real_ & ~rules::sign_bit(target)) < target.max_code;
  if (is_inside && is_floating(dtype) && target.has_infinity) return result;
  const rules::NumberFormat& from = format_of(dtype_);
  const bool widens =
      is_integer(dtype_) && is_integer(dtype) && target.is_signed && target.bits > from.bits;
  if (widens) return result;
  if (!fits(from, real_, target) || (is_complex(dtype_) && !fits(from, imaginary_, target))) {
    const Limits limits = limits_of(dtype);
    detail::fail<std::overflow_error>("{}: the number {} does not fit in {}, which holds {} to {}",
                                      operation, text_of(*this), name_of(dtype),
                                      text_of(limits.lowest), text_of(limits.max));
  }
  return result;
}

}  // namespace tenon
