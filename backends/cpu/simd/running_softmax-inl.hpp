// The steps of a running softmax. Included once for each target.
#if defined(TENON_CPU_RUNNING_SOFTMAX_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_RUNNING_SOFTMAX_INL
#undef TENON_CPU_RUNNING_SOFTMAX_INL
#else
#define TENON_CPU_RUNNING_SOFTMAX_INL
#endif

#include <limits>
#include <numbers>

#include "simd/attention_kernels.hpp"
#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline constexpr Tag<float> f32;

constexpr int64_t padded(int64_t floats) { return (floats + lanes<float> - 1) & -lanes<float>; }

HWY_INLINE Vec<float> hidden_scores() {
  return splat<float>(-std::numeric_limits<float>::infinity());
}

inline void soft_cap(float* scores, int64_t count, float cap) {
  for (float* at = scores; at < scores + count; at += lanes<float>) {
    const Vec<float> ratio = hn::Mul(hn::Load(f32, at), splat<float>(1 / cap));
    hn::Store(hn::Mul(tanh_of(ratio), splat<float>(cap)), f32, at);
  }
}

inline void apply_mask(float* scores, const float* mask, int64_t count, bool is_bool) {
  const Vec<float> hides = is_bool ? hn::Zero(f32) : hidden_scores();
  for (int64_t i = 0; i < count; i += lanes<float>) {
    const Vec<float> bias = hn::Load(f32, mask + i);
    const Vec<float> score = hn::Load(f32, scores + i);
    hn::Store(hn::IfThenElse(hn::Eq(bias, hides), hidden_scores(),
                             is_bool ? score : hn::Add(score, bias)),
              f32, scores + i);
  }
}

/// Of `start` and `count` vectors that are `step` apart. A NaN may be missed, and still reaches the
/// result through its weight.
HWY_INLINE Vec<float> maximum_of(Vec<float> start, const float* at, int64_t count, int64_t step) {
  Vec<float> other = start;  // A second chain, to hide the latency.
  for (; count >= 2; count -= 2, at += 2 * step) {
    start = hn::Max(start, hn::Load(f32, at));
    other = hn::Max(other, hn::Load(f32, at + step));
  }
  return hn::Max(start, count > 0 ? hn::Max(other, hn::Load(f32, at)) : other);
}

/// `exp(score - maximum)`, which cannot overflow. What would be subnormal is 0, since some
/// processors multiply those slowly. The error is 9e-8, or 1e-4 if it is to be rounded to bf16.
template <bool ForBf16 = false>
HWY_INLINE Vec<float> weight_of(Vec<float> score, Vec<float> maximum) {
  const Vec<float> x = hn::Sub(score, maximum);
  const Vec<float> log2e = splat<float>(std::numbers::log2e);
  // Adding this leaves the biased exponent of the result in the low bits.
  const Vec<float> rounder = splat<float>(0x1.8p23 + 127);
  const Vec<float> shifted = hn::MulAdd(x, log2e, rounder);
  const Vec<float> rest = hn::MulAdd(x, log2e, hn::Sub(rounder, shifted));
  const Vec<float> power =
      ForBf16 ? polynomial(rest, 5.500893083e-2F, 2.422109836e-1F, 6.932829299e-1F, 1.0F)
              : polynomial(rest, 1.326472727e-3F, 9.671513054e-3F, 5.550733747e-2F, 2.402224208e-1F,
                           6.931469776e-1F, 1.0F);
  return hn::IfThenZeroElse(hn::Lt(x, splat<float>(-87)),
                            hn::Mul(power, as<float>(hn::ShiftLeft<23>(as<uint32_t>(shifted)))));
}

/// Makes weights of `Count` scores that are `step` apart, and returns their sum. With `IntoPairs`,
/// they are rounded to bf16, and each two share a lane.
template <bool IntoPairs, int Count>
HWY_INLINE Vec<float> weigh_some(Vec<float> maximum, const float* in, float* out, int64_t step) {
  Vec<float> weights[Count + 1];
  weights[Count] = hn::Zero(f32);
  TENON_EACH(i, Count) weights[i] = weight_of<IntoPairs>(hn::Load(f32, in + i * step), maximum);
  TENON_EACH(i, IntoPairs ? (Count + 1) / 2 : Count) {
    if constexpr (IntoPairs) {
      const auto half = splat<uint32_t>(0x8000);
      const auto pairs =
          hn::OrAnd(hn::ShiftRight<16>(hn::Add(as<uint32_t>(weights[2 * i]), half)),
                    hn::Add(as<uint32_t>(weights[2 * i + 1]), half), splat<uint32_t>(0xFFFF0000));
      hn::Store(as<float>(pairs), f32, out + i * step);
    } else {
      hn::Store(weights[i], f32, out + i * step);
    }
  }
  TENON_EACH(i, Count - 1) weights[0] = hn::Add(weights[0], weights[i + 1]);
  return weights[0];
}

/// As `weigh_some`, in place and for any count. Four at a time hide each other's latency.
template <bool IntoPairs>
HWY_INLINE Vec<float> weigh_all(Vec<float> maximum, float* scores, int64_t count, int64_t step) {
  Vec<float> total = hn::Zero(f32);
  const int64_t out_step = IntoPairs ? step / 2 : step;  // For each score.
  int64_t i = 0;
  for (; i + 4 <= count; i += 4)
    total = hn::Add(
        total, weigh_some<IntoPairs, 4>(maximum, scores + i * step, scores + i * out_step, step));
  if (i + 2 <= count) {
    total = hn::Add(
        total, weigh_some<IntoPairs, 2>(maximum, scores + i * step, scores + i * out_step, step));
    i += 2;
  }
  if (i < count)
    total = hn::Add(
        total, weigh_some<IntoPairs, 1>(maximum, scores + i * step, scores + i * out_step, step));
  return total;
}

HWY_INLINE void rescale(Vec<float> factor, float* at, int64_t count, int64_t step) {
  for (; count > 0; --count, at += step) hn::Store(hn::Mul(hn::Load(f32, at), factor), f32, at);
}

HWY_INLINE void divide_sums(Vec<float> total, float* at, int64_t count, int64_t step) {
  const auto sees_none = hn::Eq(total, hn::Zero(f32));
  const Vec<float> factor = hn::Div(splat<float>(1), total);
  for (; count > 0; --count, at += step) {
    hn::Store(hn::IfThenZeroElse(sees_none, hn::Mul(hn::Load(f32, at), factor)), f32, at);
  }
}

inline void weigh_by_rows(const SoftmaxTile& tile) {
  constexpr int64_t step = lanes<float>;
  const int64_t keys = padded(tile.keys);
  const int64_t width = padded(tile.value_features);
  for (int64_t row = 0; row < tile.rows; ++row) {
    float* const scores = tile.scores + row * keys;
    const Vec<float> old = splat<float>(tile.maxima[row]);
    const Vec<float> maximum = hn::MaxOfLanes(f32, maximum_of(old, scores, keys / step, step));
    const Vec<float> factor = weight_of(old, maximum);
    const Vec<float> total =
        hn::SumOfLanes(f32, weigh_all<false>(maximum, scores, keys / step, step));
    tile.maxima[row] = hn::GetLane(maximum);
    tile.totals[row] = tile.totals[row] * hn::GetLane(factor) + hn::GetLane(total);
    rescale(factor, tile.sums + row * width, width / step, step);
  }
}

inline void finish_by_rows(const SoftmaxTile& tile) {
  const int64_t width = padded(tile.value_features);
  for (int64_t row = 0; row < tile.rows; ++row) {
    divide_sums(splat<float>(tile.totals[row]), tile.sums + row * width, width / lanes<float>,
                lanes<float>);
  }
}

template <bool IntoPairs>
void weigh_by_lanes(const SoftmaxTile& tile) {
  const int64_t step = padded(tile.rows);
  for (int64_t row = 0; row < step; row += lanes<float>) {
    float* const scores = tile.scores + row;
    const Vec<float> old = hn::Load(f32, tile.maxima + row);
    const Vec<float> maximum = maximum_of(old, scores, tile.keys, step);
    const Vec<float> factor = weight_of(old, maximum);
    const Vec<float> total = weigh_all<IntoPairs>(maximum, scores, tile.keys, step);
    hn::Store(maximum, f32, tile.maxima + row);
    hn::Store(hn::MulAdd(hn::Load(f32, tile.totals + row), factor, total), f32, tile.totals + row);
    rescale(factor, tile.sums + row, tile.value_features, step);
  }
}

inline void finish_by_lanes(const SoftmaxTile& tile) {
  const int64_t step = padded(tile.rows);
  for (int64_t row = 0; row < step; row += lanes<float>) {
    divide_sums(hn::Load(f32, tile.totals + row), tile.sums + row, tile.value_features, step);
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
