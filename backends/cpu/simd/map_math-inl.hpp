// The maths on vectors that only elementwise programs use. The rules of math-inl.hpp hold.
#if defined(TENON_CPU_MAP_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_MAP_MATH_INL
#undef TENON_CPU_MAP_MATH_INL
#else
#define TENON_CPU_MAP_MATH_INL
#endif

#include <numbers>

#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The fields of a float.
template <class T>
struct FloatFields {
  using Bits = hwy::MakeUnsigned<T>;
  static constexpr int mantissa_bits = std::numeric_limits<T>::digits - 1;
  static constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
  /// From here to its double, a float's low bits are the integer that has been added to this.
  static constexpr double integer_base = static_cast<double>(Bits{1} << mantissa_bits);
};

/// `Code` is `floor`, `ceil`, `round` or `trunc`.
template <Opcode Code, class V>
HWY_INLINE V whole_of(V x) {
#if TENON_HAS_VECTORS
  if constexpr (Code == Opcode::floor) return hn::Floor(x);
  if constexpr (Code == Opcode::ceil) return hn::Ceil(x);
  return Code == Opcode::round ? hn::Round(x) : hn::Trunc(x);
#else
  // Highway's emulation loses the sign of a zero.
  return each_lane(x, x, [](LaneOf<V> value, LaneOf<V> /*unused*/) {
    if constexpr (Code == Opcode::floor) return std::floor(value);
    if constexpr (Code == Opcode::ceil) return std::ceil(value);
    return Code == Opcode::round ? std::nearbyint(value) : std::trunc(value);
  });
#endif
}

template <class V>
HWY_INLINE auto is_positive_and_finite(V x) {
  const auto infinity = splat_like(x, std::numeric_limits<double>::infinity());
  return hn::And(hn::Gt(x, splat_like(x, 0)), hn::Lt(x, infinity));
}

/// The logarithm of the rounded sum, and a first-order term for what the rounding lost.
template <class V>
HWY_INLINE V log1p_of(V x) {
  const V one = splat_like(x, 1);
  const V sum = hn::Add(x, one);
  const V lost = quotient_of(hn::Sub(x, hn::Sub(sum, one)), sum);
  return hn::IfThenElse(
      hn::Eq(sum, one), x,
      hn::Add(log_of(sum), hn::IfThenElseZero(is_positive_and_finite(sum), lost)));
}

template <class V>
HWY_INLINE V expm1_of(V x) {
  constexpr double bound = 80;  // Below its negative, the result rounds to -1.
  const V result = within(
      bound, greater_of(x, splat_like(x, 1 - bound)),
      [](V small) TENON_INLINE { return hn::Expm1(hn::DFromV<V>(), small); },
      [](LaneOf<V> value) { return std::expm1(value); });
  return hn::CopySign(result, x);
}

/// The exponent, and the logarithm of a mantissa near 1, so that a power of two is exact.
template <class V>
HWY_INLINE V binary_log_of(V x) {
  using T = LaneOf<V>;
  using Fields = FloatFields<T>;
  using Bits = typename Fields::Bits;
  const auto bits_of_number = [&](double number)
                                  TENON_INLINE { return as<Bits>(splat_like(x, number)); };
  const V base = splat_like(x, Fields::integer_base);
  const auto is_subnormal = hn::Lt(x, splat_like(x, std::numeric_limits<T>::min()));
  const auto least_mantissa = bits_of_number(1 / std::numbers::sqrt2);
  const auto bits = hn::Add(as<Bits>(hn::IfThenElse(is_subnormal, hn::Mul(x, base), x)),
                            hn::Sub(bits_of_number(1), least_mantissa));
  const auto fraction = hn::And(bits, splat<Bits>(Fields::integer_base - 1));
  const V mantissa =
      hn::IfThenElse(is_positive_and_finite(x), as<T>(hn::Add(fraction, least_mantissa)), x);
  const V biased = as<T>(hn::Or(hn::ShiftRight<Fields::mantissa_bits>(bits), as<Bits>(base)));
  const V exponent =
      hn::Sub(hn::Sub(biased, splat_like(x, Fields::integer_base + Fields::bias)),
              hn::IfThenElseZero(is_subnormal, splat_like(x, Fields::mantissa_bits)));
  return hn::MulAdd(log_of(mantissa), splat_like(x, std::numbers::log2e), exponent);
}

template <class V>
HWY_INLINE V exp2_of(V x) {
  using T = LaneOf<V>;
  using Fields = FloatFields<T>;
  const auto two_to = [&](V whole) TENON_INLINE {
    const V biased = hn::Add(whole, splat_like(x, Fields::integer_base + Fields::bias));
    return as<T>(hn::ShiftLeft<Fields::mantissa_bits>(as<typename Fields::Bits>(biased)));
  };
  const V limit = splat_like(x, 2 * Fields::bias - 4);
  const V bounded = greater_of(lesser_of(x, limit), hn::Neg(limit));
  const V whole = whole_of<Opcode::round>(bounded);
  // In two factors, since one cannot reach the subnormals or overflow.
  const V half = whole_of<Opcode::floor>(hn::Mul(whole, splat_like(x, 0.5)));
  const V rest = exp_of(hn::Mul(hn::Sub(bounded, whole), splat_like(x, std::numbers::ln2)));
  return hn::Mul(hn::Mul(rest, two_to(half)), two_to(hn::Sub(whole, half)));
}

/// The angle within the first octant, which is then mirrored.
template <class V>
HWY_INLINE V atan2_of(V y, V x) {
  const V one = splat_like(x, 1);
  const V zero = splat_like(x, 0);
  const auto is_steep = hn::Gt(hn::Abs(y), hn::Abs(x));
  const V lesser = hn::Abs(hn::IfThenElse(is_steep, x, y));
  const V greater = hn::Abs(hn::IfThenElse(is_steep, y, x));
  // Two zeros or two infinities have no quotient.
  const V ratio =
      hn::IfThenElse(hn::Eq(lesser, greater), hn::IfThenZeroElse(hn::Eq(greater, zero), one),
                     quotient_of(lesser, greater));
  V angle = hn::IfThenElse(is_nan(ratio), ratio, hn::Atan(hn::DFromV<V>(), ratio));
  angle = hn::IfThenElse(is_steep, hn::Sub(splat_like(x, std::numbers::pi / 2), angle), angle);
  angle = hn::IfThenElse(hn::Lt(hn::CopySign(one, x), zero),
                         hn::Sub(splat_like(x, std::numbers::pi), angle), angle);
  return hn::CopySign(angle, y);
}

/// While the quotient is small, its rounding makes it at most one too large, and a fused
/// multiply-add leaves the exact remainder.
template <class V>
HWY_INLINE V fmod_of(V a, V b) {
  using T = LaneOf<V>;
  if constexpr (std::is_integral_v<T> || !HWY_NATIVE_FMA || !TENON_HAS_VECTORS) {
    return each_lane(a, b, truncated_remainder<T>);
  } else {
    const V divisor = hn::Abs(b);
    const V quotient = hn::Floor(hn::Div(hn::Abs(a), divisor));
    V rest = hn::NegMulAdd(quotient, divisor, hn::Abs(a));
    rest = hn::Add(rest, hn::IfThenElseZero(hn::Lt(rest, splat_like(a, 0)), divisor));
    const auto valid = hn::And(hn::Lt(quotient, splat_like(a, FloatFields<T>::integer_base)),
                               is_positive_and_finite(divisor));
    return with_fallback(hn::CopySign(rest, a), valid, a, b, truncated_remainder<T>);
  }
}

/// `Code` is `shift_left` or `shift_right`.
template <Opcode Code, class V>
HWY_INLINE V shifted_by(V x, V count) {
  using T = LaneOf<V>;
  using Bits = hwy::MakeUnsigned<T>;
  const V valid_count = hn::And(count, splat<T>(8 * sizeof(T) - 1));
  const auto is_valid = hn::Eq(count, valid_count);
  if constexpr (Code == Opcode::shift_left) {
    return hn::IfThenElseZero(is_valid, as<T>(hn::Shl(as<Bits>(x), as<Bits>(valid_count))));
  } else {
    const V sign = hn::BroadcastSignBit(x);
    const V moved = as<T>(hn::Shr(as<Bits>(hn::Xor(x, sign)), as<Bits>(valid_count)));
    return hn::Xor(hn::IfThenElseZero(is_valid, moved), sign);
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
