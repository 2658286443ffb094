// What each opcode of `TENON_OPCODES` does to vectors. A new one needs a line in `evaluate`.
#if defined(TENON_CPU_OPCODES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_OPCODES_INL
#undef TENON_CPU_OPCODES_INL
#else
#define TENON_CPU_OPCODES_INL
#endif

#include "simd/map_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

template <class V>
HWY_INLINE V negative_of(V x) {
  if constexpr (std::is_floating_point_v<LaneOf<V>>) return hn::Neg(x);
  return hn::Sub(splat_like(x, 0), x);
}

template <class V>
HWY_INLINE V magnitude_of(V x) {
  if constexpr (std::is_floating_point_v<LaneOf<V>>) return hn::Abs(x);
  return hn::Max(x, negative_of(x));
}

/// Arguments past the opcode's arity mean nothing. Each gets only the types of its class.
template <Opcode Code, class V>
HWY_INLINE V evaluate(V a, V b, V c) {
  using enum Opcode;
  using T = LaneOf<V>;
  const auto one_if = [&](auto mask) TENON_INLINE { return hn::IfThenElseZero(mask, splat<T>(1)); };
  // clang-format off
  if constexpr (Code == load) return b;
  else if constexpr (Code == constant || Code == convert) return a;  // `MapPlan` does these.
  else if constexpr (Code == negate) return negative_of(a);
  else if constexpr (Code == absolute) return magnitude_of(a);
  else if constexpr (Code == sqrt) return hn::Sqrt(a);
  else if constexpr (Code == exp) return exp_of(a);
  else if constexpr (Code == log) return log_of(a);
  else if constexpr (Code == sin) return sin_of(a);
  else if constexpr (Code == cos) return cos_of(a);
  else if constexpr (Code == tanh) return tanh_of(a);
  else if constexpr (Code == erf) return erf_of(a);
  else if constexpr (Code == divide) return quotient_of(a, b);
  else if constexpr (Code == add) return hn::Add(a, b);
  else if constexpr (Code == subtract) return hn::Sub(a, b);
  else if constexpr (Code == multiply) return product_of(a, b);
  else if constexpr (Code == floor_divide) return each_lane(a, b, floor_quotient<T>);
  else if constexpr (Code == remainder) return each_lane(a, b, floor_remainder<T>);
  else if constexpr (Code == power) return power_of(a, b);
  else if constexpr (Code == minimum) return lesser_of(a, b);
  else if constexpr (Code == maximum) return greater_of(a, b);
  else if constexpr (Code == equal) return one_if(hn::Eq(a, b));
  else if constexpr (Code == not_equal) return one_if(hn::Not(hn::Eq(a, b)));
  else if constexpr (Code == less) return one_if(hn::Lt(a, b));
  else if constexpr (Code == less_equal) return one_if(hn::Or(hn::Lt(a, b), hn::Eq(a, b)));
  else if constexpr (Code == select) return hn::IfThenElse(hn::Eq(a, splat<T>(0)), c, b);
  else if constexpr (Code == floor || Code == ceil || Code == round || Code == trunc)
    return whole_of<Code>(a);
  else if constexpr (Code == log1p) return log1p_of(a);
  else if constexpr (Code == expm1) return expm1_of(a);
  else if constexpr (Code == log2) return binary_log_of(a);
  else if constexpr (Code == exp2) return exp2_of(a);
  else if constexpr (Code == atan2) return atan2_of(a, b);
  else if constexpr (Code == copysign) return hn::CopySign(a, b);
  else if constexpr (Code == fmod) return fmod_of(a, b);
  else if constexpr (Code == bitwise_and) return hn::And(a, b);
  else if constexpr (Code == bitwise_or) return hn::Or(a, b);
  else if constexpr (Code == bitwise_xor) return hn::Xor(a, b);
  else if constexpr (Code == shift_left || Code == shift_right) return shifted_by<Code>(a, b);
  else static_assert(sizeof(V) == 0, "the cpu backend lacks this opcode");
  // clang-format on
}

/// Whether it is short enough to unroll over the interpreter's registers, and has no call that
/// would spill them.
template <class T>
constexpr bool is_unrolled(Opcode code) {
  using enum Opcode;
  return info_of(code).cost == OpcodeCost::cheap || code == sqrt || code == divide ||
         (std::is_same_v<T, float> &&
          (code == exp || code == expm1 || code == tanh || code == erf ||
           (HWY_TARGET == HWY_AVX3 &&
            (code == log || code == log2 || code == log1p || code == exp2 || code == atan2))));
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
