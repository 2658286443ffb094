// RoPE's angles and rotations. Included once for each target.
#if defined(TENON_CPU_ROPE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_ROPE_INL
#undef TENON_CPU_ROPE_INL
#else
#define TENON_CPU_ROPE_INL
#endif

#include <numbers>

#include "simd/attention_kernels.hpp"
#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Whole turns are dropped in f64, and the rest fits f32.
inline void sines_and_cosines(double position, const double* frequencies, int64_t count,
                              float* sines, float* cosines) {
  constexpr double turn = 2 * std::numbers::pi;
  const hn::Rebind<float, Tag<double>> narrow;
  for (int64_t i = 0; i < count; i += lanes<double>) {
    const auto turns =
        hn::Mul(hn::Load(Tag<double>(), frequencies + i), splat<double>(position / turn));
    const auto angle = hn::Mul(hn::Sub(turns, hn::Round(turns)), splat<double>(turn));
    hn::Store(hn::DemoteTo(narrow, angle), narrow, sines + i);
  }
  for (int64_t i = 0; i < count; i += lanes<float>) {
    const Vec<float> angle = hn::Load(Tag<float>(), sines + i);
    hn::Store(sin_of(angle), Tag<float>(), sines + i);
    hn::Store(cos_of(angle), Tag<float>(), cosines + i);
  }
}

/// Turns the pairs that `part` and the elements `distance` bytes later make, in every row.
template <bool IsWhole>
HWY_INLINE void turn_parts(const RopeRows rows, Part<IsWhole> part, int64_t distance,
                           int64_t angle) {
  const Plain<float> plain;
  const Vec<float> cosine = hn::Load(Tag<float>(), rows.cosines + angle);
  const Vec<float> sine = hn::Load(Tag<float>(), rows.sines + angle);
  for (int64_t row = 0; row < rows.count; ++row) {
    const Byte* const in = rows.in + row * rows.in_stride;
    Byte* const out = rows.out + row * rows.out_stride;
    const Vec<float> x = part.read(plain, in);
    const Vec<float> y = part.read(plain, in + distance);
    part.write(plain, hn::NegMulAdd(y, sine, hn::Mul(x, cosine)), out);
    part.write(plain, hn::MulAdd(x, sine, hn::Mul(y, cosine)), out + distance);
  }
}

inline void turn_halves(const RopeRows& rows) {
  const int64_t pairs = rows.features / 2;
  for_each_part<float>(0, pairs, [&](auto part) TENON_INLINE {
    turn_parts(rows, part, pairs * Plain<float>::size, part.first);
  });
}

inline void turn_neighbours(const RopeRows& rows) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t i = 0; i < rows.features; i += 2)
    turn_parts(rows, Part<true>{i}, Plain<float>::size, i + 1);
#else
  for_each_part<float>(0, rows.features, [rows](auto part) TENON_INLINE {
    const Vec<float> cosine = hn::Load(Tag<float>(), rows.cosines + part.first);
    const Vec<float> sine = hn::Load(Tag<float>(), rows.sines + part.first);
    for (int64_t row = 0; row < rows.count; ++row) {
      const Vec<float> x = part.read(Plain<float>(), rows.in + row * rows.in_stride);
      part.write(Plain<float>(),
                 hn::MulAdd(hn::Reverse2(Tag<float>(), x), sine, hn::Mul(x, cosine)),
                 rows.out + row * rows.out_stride);
    }
  });
#endif
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
