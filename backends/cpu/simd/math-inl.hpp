// Maths on vectors. Each is right for every input, and a lane never depends on the others.
#if defined(TENON_CPU_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_MATH_INL
#undef TENON_CPU_MATH_INL
#else
#define TENON_CPU_MATH_INL
#endif

#include <hwy/highway.h>
// After highway.h.
#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "simd/codecs-inl.hpp"
#include "simd/scalar_math.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline constexpr bool has_x86_vectors = HWY_ARCH_X86 && TENON_HAS_VECTORS;

template <class V>
using LaneOf = hn::TFromV<V>;

template <class V>
HWY_INLINE V splat_like(V /*like*/, double value) {
  return splat<LaneOf<V>>(value);
}

/// The highest power's coefficient is first.
template <class... Coefficients>
HWY_INLINE Vec<float> polynomial(Vec<float> x, float highest, Coefficients... others) {
  Vec<float> sum = splat<float>(highest);
  ((sum = hn::MulAdd(sum, x, splat<float>(others))), ...);
  return sum;
}

template <class V>
HWY_INLINE auto is_nan(V value) {
  if constexpr (std::is_floating_point_v<LaneOf<V>>) {
    return hn::IsNaN(value);
  } else {
    return hn::FirstN(hn::DFromV<V>(), 0);
  }
}

/// Highway's own leave NaN to the hardware. On x86 they give `b` unless `a` wins the comparison.
template <class V>
HWY_INLINE V greater_of(V a, V b) {
  if constexpr (std::is_integral_v<LaneOf<V>>) return hn::Max(a, b);
  return hn::IfThenElse(is_nan(a), a,
                        has_x86_vectors ? hn::Max(a, b) : hn::IfThenElse(hn::Gt(a, b), a, b));
}

template <class V>
HWY_INLINE V lesser_of(V a, V b) {
  if constexpr (std::is_integral_v<LaneOf<V>>) return hn::Min(a, b);
  return hn::IfThenElse(is_nan(a), a,
                        has_x86_vectors ? hn::Min(a, b) : hn::IfThenElse(hn::Lt(a, b), a, b));
}

/// NaN stays, as it does on x86 with the arguments in this order.
template <class V>
HWY_INLINE V kept_between(V x, double low, double high) {
  const V least = splat_like(x, low);
  const V greatest = splat_like(x, high);
  if constexpr (has_x86_vectors) return hn::Max(least, hn::Min(greatest, x));
  return hn::IfThenElse(hn::Gt(x, greatest), greatest, hn::IfThenElse(hn::Lt(x, least), least, x));
}

/// Highway 1.0.3 multiplies 64-bit lanes only with AVX-512.
template <class V>
HWY_INLINE V product_of(V a, V b) {
  if constexpr (std::is_same_v<LaneOf<V>, int64_t> && HWY_TARGET != HWY_AVX3) {
    HWY_ALIGN uint64_t left[lanes<uint64_t>];
    HWY_ALIGN uint64_t right[lanes<uint64_t>];
    hn::Store(as<uint64_t>(a), Tag<uint64_t>(), left);
    hn::Store(as<uint64_t>(b), Tag<uint64_t>(), right);
    for (int64_t i = 0; i < lanes<uint64_t>; ++i) left[i] *= right[i];
    return as<int64_t>(hn::Load(Tag<uint64_t>(), left));
  } else {
    return hn::Mul(a, b);
  }
}

/// Without vectors, Highway 1.4 gives 0 for a division by 0.
template <class V>
HWY_INLINE V quotient_of(V a, V b) {
#if HWY_TARGET == HWY_EMU128
  for (int64_t i = 0; i < lanes<LaneOf<V>>; ++i) a.raw[i] /= b.raw[i];
  return a;
#else
  return hn::Div(a, b);
#endif
}

/// For functions that have no vector form.
template <class V, class Function>
HWY_INLINE V each_lane(V a, V b, Function function) {
  const hn::DFromV<V> tag;
  HWY_ALIGN LaneOf<V> first[lanes<LaneOf<V>>];
  HWY_ALIGN LaneOf<V> second[lanes<LaneOf<V>>];
  hn::Store(a, tag, first);
  hn::Store(b, tag, second);
#pragma GCC unroll 1
  for (int64_t i = 0; i < lanes<LaneOf<V>>; ++i) first[i] = function(first[i], second[i]);
  return hn::Load(tag, first);
}

/// Replaces the lanes of `fast` that are not `valid` with the C library's result.
template <class V, class Mask, class Exact>
HWY_INLINE V with_fallback(V fast, Mask valid, V x, V y, Exact exact) {
  if (HWY_LIKELY(hn::AllTrue(hn::DFromV<V>(), valid))) return fast;
  return hn::IfThenElse(valid, fast, each_lane(x, y, exact));
}

/// Highway's `fast` where `|x|` is below `bound`, and the C library's `exact` elsewhere.
template <class V, class Fast, class Exact>
HWY_INLINE V within(double bound, V x, Fast fast, Exact exact) {
  const auto valid = hn::Lt(hn::Abs(x), splat_like(x, bound));
  return with_fallback(fast(hn::IfThenElseZero(valid, x)), valid, x, x,
                       [&](auto value, auto /*unused*/) { return exact(value); });
}

/// In two steps, the first of which is exact.
HWY_INLINE Vec<float> less_multiple_of_ln2(Vec<float> x, Vec<float> whole) {
  return hn::NegMulAdd(whole, splat_like(x, 1.428606820309417e-6),
                       hn::NegMulAdd(whole, splat_like(x, 0.693145751953125), x));
}

// The coefficients of the f32 functions are minimax fits of the relative error.

HWY_INLINE Vec<float> exp_of(Vec<float> x) {
  // Results that round to 0 are not computed: on some processors an underflow costs 100 cycles.
#if HWY_TARGET == HWY_AVX3
  const __mmask16 counts = _mm512_cmp_ps_mask(x.raw, splat_like(x, -104).raw, _CMP_NLT_UQ);
  x = hn::Min(splat_like(x, 89), x);
#else
  const auto vanishes = hn::Lt(x, splat_like(x, -104));
  x = hn::IfThenZeroElse(vanishes, lesser_of(x, splat_like(x, 89)));
#endif
  const auto rounder = splat_like(x, 0x1.8p23);
  const auto shifted = hn::MulAdd(x, splat_like(x, 1.4426950408889634), rounder);
  const auto twos = hn::Sub(shifted, rounder);
  const auto rest = less_multiple_of_ln2(x, twos);
  auto result = polynomial(rest, 1.381456654e-3F, 8.368735709e-3F, 4.166838978e-2F, 1.666652048e-1F,
                           4.999999344e-1F, 1.0F, 1.0F);
#if HWY_TARGET == HWY_AVX3
  return {_mm512_maskz_scalef_ps(counts, result.raw, twos.raw)};
#else
  // In two factors, since one cannot reach the subnormals or overflow.
  const auto both = hn::Sub(as<uint32_t>(shifted), splat<uint32_t>(0x4B400000 - 2 * 127));
  const auto half = hn::ShiftRight<1>(both);
  result = hn::Mul(hn::Mul(result, as<float>(hn::ShiftLeft<23>(half))),
                   as<float>(hn::ShiftLeft<23>(hn::Sub(both, half))));
  return hn::IfThenZeroElse(vanishes, result);
#endif
}

HWY_INLINE Vec<double> exp_of(Vec<double> x) {
  return within(
      700, x, [](Vec<double> small) TENON_INLINE { return hn::Exp(Tag<double>(), small); },
      [](double value) { return std::exp(value); });
}

/// Larger angles go to the C library.
inline constexpr double max_vector_angle = 39000;

template <class T>
inline constexpr bool has_sine_with_fma =
    std::is_same_v<T, float>&& HWY_NATIVE_FMA&& TENON_HAS_VECTORS;

template <class V>
HWY_INLINE auto is_small_angle(V x) {
  return hn::Lt(hn::Abs(x), splat_like(x, max_vector_angle));
}

/// Takes off a multiple of pi, or for a cosine an odd multiple of its half, which leaves a sine.
/// Without a fused multiply-add, that would lose the digits of a result near 0.
template <bool IsCosine>
HWY_INLINE Vec<float> sine_with_fma(Vec<float> x) {
  const auto magnitude = hn::Abs(x);
  const auto rounder = splat_like(x, 0x1.8p23);
  const auto inverse = splat_like(x, std::numbers::inv_pi);
  const auto half = splat_like(x, 0.5);
  const auto shifted = IsCosine ? hn::Add(hn::MulAdd(magnitude, inverse, half), rounder)
                                : hn::MulAdd(magnitude, inverse, rounder);
  const auto whole = hn::Sub(shifted, rounder);
  const auto multiple = IsCosine ? hn::Sub(whole, half) : whole;
  auto rest = hn::NegMulAdd(multiple, splat_like(x, 0x1.921fb6p1), magnitude);
  rest = hn::MulAdd(multiple, splat_like(x, 0x1.777a5cp-24), rest);
  rest = hn::MulAdd(multiple, splat_like(x, 0x1.ee59dap-49), rest);
  const auto square = hn::Mul(rest, rest);
  const auto sine = hn::MulAdd(
      polynomial(square, 2.604827268e-6F, -1.980919409e-4F, 8.333061013e-3F, -1.666665936e-1F),
      hn::Mul(square, rest), rest);
  const auto sign_if_odd = as<float>(hn::ShiftLeft<31>(as<uint32_t>(shifted)));
  return hn::Xor(sine, IsCosine ? sign_if_odd : hn::Xor(sign_if_odd, hn::Xor(x, magnitude)));
}

template <bool IsCosine, class V>
HWY_INLINE V sinusoid_of(V x) {
  using T = LaneOf<V>;
  const auto exact = [](T value, T /*unused*/ = 0) {
    return IsCosine ? std::cos(value) : std::sin(value);
  };
  if constexpr (has_sine_with_fma<T>) {
    return with_fallback(sine_with_fma<IsCosine>(x), is_small_angle(x), x, x, exact);
  } else {
    const auto fast = [](V small) TENON_INLINE {
      return IsCosine ? hn::Cos(Tag<T>(), small) : hn::Sin(Tag<T>(), small);
    };
    return within(max_vector_angle, x, fast, exact);
  }
}

template <class V>
HWY_INLINE V sin_of(V x) {
  return sinusoid_of<false>(x);
}

template <class V>
HWY_INLINE V cos_of(V x) {
  return sinusoid_of<true>(x);
}

/// An odd function that is `x * above(x * x) / below(x * x)` until it rounds to 1. At `end`, that
/// quotient is past 1 by more than its rounding errors.
template <class Above, class Below>
HWY_INLINE Vec<float> saturating(double end, Vec<float> x, Above above, Below below) {
  x = kept_between(x, -end, end);
  const auto square = hn::Mul(x, x);
  return kept_between(hn::Div(hn::Mul(x, above(square)), below(square)), -1, 1);
}

HWY_INLINE Vec<float> tanh_of(Vec<float> x) {
  return saturating(
      10, x,
      [](Vec<float> square) TENON_INLINE {
        return polynomial(square, 1.331908679e-8F, 2.058349402e-5F, 3.494035421e-3F,
                          1.337971869e-1F, 1.0F);
      },
      [](Vec<float> square) TENON_INLINE {
        return polynomial(square, 7.762026129e-7F, 3.283094188e-4F, 2.587107656e-2F,
                          4.671303394e-1F, 1.0F);
      });
}

HWY_INLINE Vec<double> tanh_of(Vec<double> x) {
  return hn::IfThenElse(is_nan(x), x, hn::Tanh(Tag<double>(), hn::IfThenZeroElse(is_nan(x), x)));
}

HWY_INLINE Vec<float> erf_of(Vec<float> x) {
  return saturating(
      4.2, x,
      [](Vec<float> square) TENON_INLINE {
        return polynomial(square, 2.046020623e-6F, 2.848447248e-4F, 3.772597699e-3F,
                          5.276944534e-2F, 1.905948487e-1F, 1.128379146F);
      },
      [](Vec<float> square) TENON_INLINE {
        return polynomial(square, 3.804776678e-5F, 1.163869538e-3F, 1.498329307e-2F,
                          1.141831758e-1F, 5.022430171e-1F, 1.0F);
      });
}

HWY_INLINE Vec<double> erf_of(Vec<double> x) {
  return each_lane(x, x, [](double value, double /*unused*/) { return std::erf(value); });
}

/// Through f64, which has the bits that the exponent's product needs. For half a vector.
template <class V>
HWY_INLINE V power_through_f64(V x, V y) {
  const hn::DFromV<V> tag;
  const auto infinity = hn::Set(tag, std::numeric_limits<float>::infinity());
  const auto valid =
      hn::And(hn::And(hn::Gt(x, hn::Zero(tag)), hn::Lt(x, infinity)), hn::Lt(hn::Abs(y), infinity));
  const Tag<double> wide;
  const auto base = hn::PromoteTo(wide, hn::IfThenElse(valid, x, hn::Set(tag, 1.0F)));
  const auto exponent =
      hn::Mul(hn::PromoteTo(wide, hn::IfThenElseZero(valid, y)), hn::Log(wide, base));
  const auto power = hn::Exp(wide, hn::Clamp(exponent, splat<double>(-110), splat<double>(90)));
  // The scalar target's demotion stops at the largest f32.
  const auto result = hn::DemoteTo(tag, power);
  const auto fits = hn::Lt(result, hn::Set(tag, std::numeric_limits<float>::max()));
  return with_fallback(result, hn::And(valid, fits), x, y,
                       [](float a, float b) { return std::pow(a, b); });
}

template <class V>
HWY_INLINE V power_of(V x, V y) {
  if constexpr (!std::is_same_v<LaneOf<V>, float>) {
    return each_lane(x, y, [](LaneOf<V> a, LaneOf<V> b) { return raise(a, b); });
  } else if constexpr (lanes<LaneOf<V>> == 1) {
    return power_through_f64(x, y);
  } else {
#if HWY_TARGET != HWY_SCALAR  // It has no halves.
    const hn::Half<hn::DFromV<V>> half;
    return hn::Combine(hn::DFromV<V>(),
                       power_through_f64(hn::UpperHalf(half, x), hn::UpperHalf(half, y)),
                       power_through_f64(hn::LowerHalf(half, x), hn::LowerHalf(half, y)));
#endif
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
