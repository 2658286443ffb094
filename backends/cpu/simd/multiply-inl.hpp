// What the kernels of dense products share. Included once for each target.
#if defined(TENON_CPU_MULTIPLY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_MULTIPLY_INL
#undef TENON_CPU_MULTIPLY_INL
#else
#define TENON_CPU_MULTIPLY_INL
#endif

#include "simd/codecs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Those that `Float8` decodes.
inline constexpr DType float8_dtypes[] = {DType::f8_e4m3, DType::f8_e5m2, DType::f8_e4m3fnuz,
                                          DType::f8_e5m2fnuz};

inline constexpr int64_t f32_vector = lanes<float> * 4;  ///< In bytes.
inline constexpr int panel_vectors = has_32_registers ? 4 : 2;
inline constexpr int64_t panel_bytes = panel_vectors * f32_vector;

template <class Codec>
HWY_INLINE Codec codec_for(DType dtype) {
  if constexpr (Codec::size == 1) return {format_of(dtype)};
  return {};
}

template <class T>
HWY_INLINE T element(const Byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

/// Each lane is two bf16, on both sides.
struct Bf16Pairs : Plain<float> {};

#if HWY_TARGET == HWY_AVX3
/// The codec of results, where `multiplies_pairs`.
struct NarrowedBf16 : Half<DType::bf16> {
  HWY_INLINE void write(Vec<float> first, Vec<float> second, Byte* to, bool /*stream*/) const {
    _mm512_storeu_si512(to, narrowed(first, second));
  }
};
#endif

template <class Codec, class V>
HWY_INLINE V multiply_add(V factor, V weights, V sum) {
#if HWY_ARCH_X86
  if constexpr (std::is_same_v<Codec, Bf16Pairs>) {
    // Highway 1.0.3 has no target with this instruction.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(factor.raw), "v"(weights.raw));
    return sum;
  }
#endif
  return hn::MulAdd(factor, weights, sum);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
