// The transforms of Winograd's F(2x2, 3x3), whose products are of bf16 pairs. Its points are 0, 1,
// -1 and infinity; with more, rounding to bf16 would err too much. Included once for each target.
#if defined(TENON_CPU_WINOGRAD_PAIRS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_WINOGRAD_PAIRS_INL
#undef TENON_CPU_WINOGRAD_PAIRS_INL
#else
#define TENON_CPU_WINOGRAD_PAIRS_INL
#endif

#include "simd/winograd-inl.hpp"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE::winograd {

struct PairWeights {
  static constexpr int from = 3;
  static constexpr int to = 4;

  static HWY_INLINE void along_axis(const V (&x)[from], V (&y)[to]) {
    const V even = hn::Add(x[0], x[2]);
    y[0] = x[0];
    y[1] = hn::Add(even, x[1]);
    y[2] = hn::Sub(even, x[1]);
    y[3] = x[2];
  }
};

struct PairInputs {
  static constexpr int from = 4;
  static constexpr int to = 4;

  static HWY_INLINE void along_axis(const V (&x)[from], V (&y)[to]) {
    y[0] = hn::Sub(x[0], x[2]);
    y[1] = hn::Add(x[2], x[1]);
    y[2] = hn::Sub(x[2], x[1]);
    y[3] = hn::Sub(x[3], x[1]);
  }
};

struct PairOutputs {
  static constexpr int from = 4;
  static constexpr int to = 2;

  static HWY_INLINE void along_axis(const V (&x)[from], V (&y)[to]) {
    y[0] = plus(x[0], 0.5, hn::Add(x[1], x[2]));
    y[1] = plus(x[3], 0.5, hn::Sub(x[1], x[2]));
  }
};

/// Transforms two squares, and stores `join(first, second)` for each point.
template <class Transform, class Codec, class Join>
HWY_INLINE void transform_two(const Squares& from, int64_t to_second, const Squares& to,
                              Join join) {
  V firsts[4][4];
  transform_square<Transform, Codec>(
      from, [&](int row, int column, V value) TENON_INLINE { firsts[row][column] = value; });
  transform_square<Transform, Codec>(
      from.moved(to_second), [&](int row, int column, V value) TENON_INLINE {
        _mm512_storeu_si512(to.at(row, column), join(firsts[row][column], value));
      });
}

template <class Codec>
void transform_pair_weights(const Squares& taps, Byte* weights, int64_t inputs, int64_t outputs,
                            LinePrefetch& next) {
  LinePrefetch ahead = next;
  const auto lane = hn::Iota(Tag<uint32_t>(), 0);
  const auto order = hn::Or(lane, hn::ShiftLeft<16>(hn::Add(lane, splat<uint32_t>(lanes<float>))));
  const Squares from = taps;
  const Squares to{weights, 4 * pair_weight_bytes, pair_weight_bytes, 0};
  // One loop, since for an inner one GCC would set up a pointer for every tap and point.
  for (int64_t i = 0; i < (inputs + 1) / 2 * panel_vectors; ++i) {
    const int64_t input = i / panel_vectors * 2;
    const int64_t output = i % panel_vectors * lanes<float>;
    if (output >= outputs) continue;
    // A last input that has no partner is paired with 0.
    const bool is_whole = input + 1 < inputs;
    const __mmask32 kept = is_whole ? 0xFFFFFFFF : 0x55555555;
    TENON_EACH(line, 4) ahead.advance(pair_transform_work / 4);
    transform_two<PairWeights, Codec>(
        from.moved(input * from.stride + output * Codec::size), is_whole ? from.stride : 0,
        to.moved(i * f32_vector), [&](V first, V second) TENON_INLINE {
          return _mm512_maskz_permutexvar_epi16(kept, order.raw, narrowed(first, second));
        });
  }
  next.position = ahead.position;
}

/// Two vectors of channels make one square of points.
inline void transform_pair_inputs(const Squares& patches, const Squares& points, int64_t count) {
  const Squares from = patches;
  const Squares to = points;
  for (int64_t i = 0; i < count; ++i) {
    transform_two<PairInputs, Plain<float>>(
        from.moved(2 * i * from.stride), from.stride, to.moved(i * to.stride),
        [](V first, V second) TENON_INLINE { return narrowed(first, second); });
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();
#endif

#endif
