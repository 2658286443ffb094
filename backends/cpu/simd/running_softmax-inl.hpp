// The steps of a running softmax. Included once for each target.
#if defined(TENON_CPU_RUNNING_SOFTMAX_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_RUNNING_SOFTMAX_INL
#undef TENON_CPU_RUNNING_SOFTMAX_INL
#else
#define TENON_CPU_RUNNING_SOFTMAX_INL
#endif

#include <limits>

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

HWY_INLINE Vec<float> weight_of(const float* score, Vec<float> maximum) {
  return exp_of(hn::Sub(hn::Load(f32, score), maximum));
}

/// Makes weights of scores that lie as for `maximum_of`, and returns their sum.
HWY_INLINE Vec<float> exponentiate(Vec<float> maximum, float* at, int64_t count, int64_t step) {
  Vec<float> total = hn::Zero(f32);
  for (; count > 0; --count, at += step) {
    const Vec<float> weight = weight_of(at, maximum);
    total = hn::Add(total, weight);
    hn::Store(weight, f32, at);
  }
  return total;
}

/// As `exponentiate`, but each two weights are rounded to bf16 and share a lane.
HWY_INLINE Vec<float> exponentiate_into_pairs(Vec<float> maximum, float* out, int64_t count,
                                              int64_t step) {
  Vec<float> total = hn::Zero(f32);
  for (const float* at = out; count > 0; count -= 2, at += 2 * step, out += step) {
    const Vec<float> even = weight_of(at, maximum);
    const Vec<float> odd = count > 1 ? weight_of(at + step, maximum) : hn::Zero(f32);
    total = hn::Add(total, hn::Add(even, odd));
    const auto half = splat<uint32_t>(0x8000);
    const auto pairs = hn::OrAnd(hn::ShiftRight<16>(hn::Add(as<uint32_t>(even), half)),
                                 hn::Add(as<uint32_t>(odd), half), splat<uint32_t>(0xFFFF0000));
    hn::Store(as<float>(pairs), f32, out);
  }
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
    const Vec<float> factor = exp_of(hn::Sub(old, maximum));
    const Vec<float> total = hn::SumOfLanes(f32, exponentiate(maximum, scores, keys / step, step));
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
    const Vec<float> factor = exp_of(hn::Sub(old, maximum));
    const Vec<float> total = IntoPairs ? exponentiate_into_pairs(maximum, scores, tile.keys, step)
                                       : exponentiate(maximum, scores, tile.keys, step);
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
