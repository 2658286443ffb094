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

/// The logarithm, to any base, of an `x` that is not positive and finite.
template <class V>
HWY_INLINE V special_log_of(V x) {
  using Limits = std::numeric_limits<LaneOf<V>>;
  const auto infinity = splat_like(x, Limits::infinity());
  return hn::IfThenElse(hn::Eq(x, splat_like(x, 0)), hn::Neg(infinity),
                        hn::IfThenElse(hn::Eq(x, infinity), x, splat_like(x, Limits::quiet_NaN())));
}

/// `exponent + log2(mantissa)`, for a mantissa within a factor of √2 of 1.
HWY_INLINE Vec<float> join_binary_log(Vec<float> exponent, Vec<float> mantissa) {
  const auto excess = hn::Sub(mantissa, splat<float>(1));
  const auto ratio = polynomial(excess, 1.258356196e-1F, -2.072693372e-1F, 2.157159347e-1F,
                                -2.389449046e-1F, 2.879162247e-1F, -3.607036783e-1F,
                                4.809106435e-1F, -7.213473469e-1F, 1.442695004F);
  return hn::MulAdd(ratio, excess, exponent);
}

HWY_INLINE Vec<double> join_binary_log(Vec<double> exponent, Vec<double> mantissa) {
  return hn::MulAdd(hn::Log(Tag<double>(), mantissa), splat<double>(std::numbers::log2e), exponent);
}

#if HWY_TARGET == HWY_AVX3
/// These two instructions also give what zeros, subnormals, infinities and negative numbers need.
HWY_INLINE Vec<float> binary_log_of(Vec<float> x) {
  const Vec<float> exponent{_mm512_maskz_getexp_ps(0xFFFF, x.raw)};
  const Vec<float> mantissa{
      _mm512_maskz_getmant_ps(0xFFFF, x.raw, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_nan)};
  const auto size = hn::Abs(mantissa);
  const auto is_high = hn::Ge(size, splat_like(x, std::numbers::sqrt2));
  return join_binary_log(hn::IfThenElse(is_high, hn::Add(exponent, splat<float>(1)), exponent),
                         hn::IfThenElse(is_high, hn::Mul(size, splat<float>(0.5)), size));
}
#endif

/// The exponent, and the logarithm of a mantissa near 1, so that a power of two is exact.
template <class V>
HWY_INLINE V binary_log_of(V x) {
  using T = LaneOf<V>;
  using Fields = FloatFields<T>;
  using Bits = typename Fields::Bits;
  const V one = splat_like(x, 1);
  const V base = splat_like(x, Fields::integer_base);
  const auto is_subnormal = hn::Lt(x, splat_like(x, std::numeric_limits<T>::min()));
  const auto least_mantissa = as<Bits>(splat_like(x, 1 / std::numbers::sqrt2));
  const auto bits = hn::Add(as<Bits>(hn::IfThenElse(is_subnormal, hn::Mul(x, base), x)),
                            hn::Sub(as<Bits>(one), least_mantissa));
  const V mantissa =
      as<T>(hn::Add(hn::And(bits, splat<Bits>(Fields::integer_base - 1)), least_mantissa));
  const V biased = as<T>(hn::Or(hn::ShiftRight<Fields::mantissa_bits>(bits), as<Bits>(base)));
  constexpr double offset = Fields::integer_base + Fields::bias;
  const V exponent =
      hn::Sub(biased, hn::IfThenElse(is_subnormal, splat_like(x, offset + Fields::mantissa_bits),
                                     splat_like(x, offset)));
  const V result = join_binary_log(exponent, mantissa);
  const auto valid = is_positive_and_finite(x);
  if (HWY_LIKELY(hn::AllTrue(Tag<T>(), valid))) return result;
  return hn::IfThenElse(valid, result, special_log_of(x));
}

HWY_INLINE Vec<float> log_of(Vec<float> x) {
  return hn::Mul(binary_log_of(x), splat_like(x, std::numbers::ln2));
}

HWY_INLINE Vec<double> log_of(Vec<double> x) {
  const auto valid = is_positive_and_finite(x);
  return hn::IfThenElse(valid, hn::Log(Tag<double>(), hn::IfThenElse(valid, x, splat_like(x, 1))),
                        special_log_of(x));
}

/// The logarithm of the rounded sum, and a first-order term for what the rounding lost.
template <class V>
HWY_INLINE V log1p_of(V x) {
  const V one = splat_like(x, 1);
  const V sum = hn::Add(x, one);
  const V lost = hn::IfThenElseZero(is_positive_and_finite(sum),
                                    quotient_of(hn::Sub(x, hn::Sub(sum, one)), sum));
  return hn::IfThenElse(hn::Eq(sum, one), x,
                        hn::MulAdd(binary_log_of(sum), splat_like(x, std::numbers::ln2), lost));
}

/// `whole` is an integer for which the power is a normal number.
template <class V>
HWY_INLINE V two_to_the(V whole) {
  using Fields = FloatFields<LaneOf<V>>;
  const V biased = hn::Add(whole, splat_like(whole, Fields::integer_base + Fields::bias));
  return as<LaneOf<V>>(hn::ShiftLeft<Fields::mantissa_bits>(as<typename Fields::Bits>(biased)));
}

template <class V>
HWY_INLINE V exp2_of(V x) {
  constexpr double limit = 2 * FloatFields<LaneOf<V>>::bias - 4;
  const V bounded = kept_between(x, -limit, limit);
  const V whole = whole_of<Opcode::round>(bounded);
  V power = hn::Sub(bounded, whole);
  if constexpr (std::is_same_v<LaneOf<V>, float>) {
    power = polynomial(power, 1.535336139e-4F, 1.339887562e-3F, 9.618437370e-3F, 5.550332468e-2F,
                       2.402264791e-1F, 6.931472029e-1F, 1.0F);
#if HWY_TARGET == HWY_AVX3
    return {_mm512_scalef_ps(power.raw, whole.raw)};
#endif
  } else {
    power = exp_of(hn::Mul(power, splat_like(x, std::numbers::ln2)));
  }
  // In two factors, since one cannot reach the subnormals or overflow.
  const V half = whole_of<Opcode::floor>(hn::Mul(whole, splat_like(x, 0.5)));
  return hn::Mul(hn::Mul(power, two_to_the(half)), two_to_the(hn::Sub(whole, half)));
}

/// 2^n (e^r - 1) + (2^n - 1), which is computed halved so that 2^128 need not be held.
HWY_INLINE Vec<float> expm1_of(Vec<float> x) {
  const auto bounded = kept_between(x, -30, 89);
  const auto twos = whole_of<Opcode::round>(hn::Mul(bounded, splat_like(x, std::numbers::log2e)));
  const auto rest = less_multiple_of_ln2(bounded, twos);
  const auto growth = hn::MulAdd(polynomial(rest, 1.388251981e-3F, 8.366519596e-3F, 4.166719985e-2F,
                                            1.666654363e-1F, 4.999999815e-1F),
                                 hn::Mul(rest, rest), rest);
  const auto scale = two_to_the(hn::Sub(twos, splat_like(x, 1)));
  const auto half = hn::MulAdd(scale, growth, hn::Sub(scale, splat_like(x, 0.5)));
  return hn::CopySign(hn::Add(half, half), x);
}

HWY_INLINE Vec<double> expm1_of(Vec<double> x) {
  const auto result = within(
      700, greater_of(x, splat_like(x, -60)),
      [](Vec<double> small) TENON_INLINE { return hn::Expm1(Tag<double>(), small); },
      [](double value) { return std::expm1(value); });
  return hn::CopySign(result, x);
}

/// Of a `ratio` from 0 to 1, or NaN.
HWY_INLINE Vec<float> small_atan_of(Vec<float> ratio) {
  const auto square = hn::Mul(ratio, ratio);
  return hn::MulAdd(
      polynomial(square, -4.822445793e-3F, 2.473375889e-2F, -6.020271964e-2F, 9.968445784e-2F,
                 -1.404131853e-1F, 1.997421264e-1F, -3.333239152e-1F),
      hn::Mul(square, ratio), ratio);
}

HWY_INLINE Vec<double> small_atan_of(Vec<double> ratio) {
  return hn::IfThenElse(is_nan(ratio), ratio, hn::Atan(Tag<double>(), ratio));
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
  V angle = small_atan_of(ratio);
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
