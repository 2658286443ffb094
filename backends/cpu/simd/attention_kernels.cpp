// The two products of attention, and the table of its kernels.
#include "simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/attention_kernels.cpp"
#include <hwy/foreach_target.h>

#include "simd/multiply-inl.hpp"
#include "simd/rope-inl.hpp"
#include "simd/running_softmax-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// ---- Many rows. Keys and values are read an element at a time, and so need no transposing.

template <class Codec, bool Adds, int Lines, int Vectors>
HWY_INLINE void multiply_strip(const PanelProduct& product, int64_t line) {
  constexpr int64_t width = Vectors * lanes<float>;
  Vec<float> sums[Lines][Vectors];
  TENON_EACH(i, Lines) TENON_EACH(v, Vectors) sums[i][v] = hn::Zero(f32);
  const int64_t line_stride = product.line_stride;
  const int64_t depth_stride = product.depth_stride;
  const Byte* left = product.left + line * line_stride;
  const float* const end = product.right + product.depth * width;
  const float* right = product.right;
  do {
    Vec<float> rows[Vectors];
    TENON_EACH(v, Vectors) rows[v] = hn::Load(f32, right + v * lanes<float>);
    TENON_EACH(i, Lines) {
      const Vec<float> factor = splat<float>(element<float>(left + i * line_stride));
      TENON_EACH(v, Vectors) sums[i][v] = multiply_add<Codec>(factor, rows[v], sums[i][v]);
    }
    left += depth_stride;
    right += width;
  } while (right != end);
  float* const out = product.out + line * width;
  const Vec<float> scale = splat<float>(product.scale);
  TENON_EACH(i, Lines) TENON_EACH(v, Vectors) {
    float* const at = out + i * width + v * lanes<float>;
    hn::Store(Adds ? hn::Add(sums[i][v], hn::Load(f32, at)) : hn::Mul(sums[i][v], scale), f32, at);
  }
}

template <class Codec, bool Adds, int Vectors = panel_vectors>
HWY_NOINLINE void multiply_panel(const PanelProduct& product) {
  if constexpr (Vectors > 1) {
    if (product.rows <= (Vectors - 1) * lanes<float>)
      return multiply_panel<Codec, Adds, Vectors - 1>(product);
  }
  int64_t line = 0;
  // Two strips of 4 are faster than one of 6 and two of 1.
  for (; line + 6 <= product.lines && line + 8 != product.lines; line += 6)
    multiply_strip<Codec, Adds, 6, Vectors>(product, line);
  for (; line + 4 <= product.lines; line += 4)
    multiply_strip<Codec, Adds, 4, Vectors>(product, line);
  for (; line < product.lines; ++line) multiply_strip<Codec, Adds, 1, Vectors>(product, line);
}

#if HWY_TARGET == HWY_AVX3
void pair_rows(const Byte* in, int64_t stride, int64_t count, int64_t length, float* out) {
  const Half<DType::bf16> codec;
  for (; count > 0; count -= 2, in += 2 * stride, out += padded(length)) {
    for_each_part<float>(0, length, [&](auto part) TENON_INLINE {
      const auto even = hn::ShiftRight<16>(as<uint32_t>(part.read(codec, in)));
      const Vec<float> odd = count > 1 ? part.read(codec, in + stride) : hn::Zero(f32);
      hn::Store(hn::Or(as<float>(even), odd), f32, out + part.first);
    });
  }
}
#endif

// ---- Few rows. Each key is decoded once for all of them.

constexpr int keys_at_once = std::min<int>(4, lanes<float>);
constexpr int max_dot_rows = has_32_registers ? 4 : 2;

/// Adds neighbouring lanes, until `Count` vectors are one. With a vector for each lane, that is the
/// sum of each, at three instructions a vector.
template <int Count>
HWY_INLINE Vec<float> fold_neighbours(const Vec<float>* vectors) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (Count > 1) {
    const Vec<float> low = fold_neighbours<Count / 2>(vectors);
    const Vec<float> high = fold_neighbours<Count / 2>(vectors + Count / 2);
    return hn::Add(hn::ConcatEven(f32, high, low), hn::ConcatOdd(f32, high, low));
  }
#endif
  return vectors[0];
}

/// Of one part of the features.
template <bool IsWhole, class Codec, int Rows>
HWY_INLINE void add_dots(Part<IsWhole> part, const Codec& codec, const KeyDots& dots,
                         const float* queries, const Byte* const* keys,
                         Vec<float> (&sums)[Rows][keys_at_once]) {
  Vec<float> factors[Rows];
  TENON_EACH(r, Rows) factors[r] = hn::Load(f32, queries + r * padded(dots.features) + part.first);
  TENON_EACH(k, keys_at_once) {
    const Vec<float> key = part.read(codec, keys[k]);

    TENON_EACH(r, Rows) sums[r][k] = hn::MulAdd(factors[r], key, sums[r][k]);
  }
}

template <class Codec, int Rows>
HWY_NOINLINE void dot_rows_with_keys(const KeyDots dots, int64_t row) {
  constexpr int groups = lanes<float> / keys_at_once;
  const auto codec = codec_for<Codec>(dots.key_dtype);
  const float* const queries = dots.queries + row * padded(dots.features);
  for (int64_t first = 0; first < dots.count; first += lanes<float>) {
    Vec<float> folded[Rows][groups];
    _Pragma("GCC unroll 1") for (int64_t group = 0; group < groups; ++group) {
      const Byte* keys[keys_at_once];
      Vec<float> sums[Rows][keys_at_once];
      TENON_EACH(k, keys_at_once) {
        keys[k] = dots.keys +
                  std::min(first + group * keys_at_once + k, dots.count - 1) * dots.key_stride;
        for (int64_t at = 0; at < dots.features * Codec::size; at += cache_line)
          __builtin_prefetch(keys[k] + dots.ahead + at);
        TENON_EACH(r, Rows) sums[r][k] = hn::Zero(f32);
      }
      for_each_part<float>(0, dots.features, [&](auto part) TENON_INLINE {
        add_dots(part, codec, dots, queries, keys, sums);
      });
      TENON_EACH(r, Rows) folded[r][group] = fold_neighbours<keys_at_once>(sums[r]);
    }
    TENON_EACH(r, Rows) {
      hn::Store(hn::Mul(fold_neighbours<groups>(folded[r]), splat<float>(dots.scale)), f32,
                dots.scores + (row + r) * padded(dots.count) + first);
    }
  }
}

template <class Codec, int Rows = max_dot_rows>
void dot_keys_from(const KeyDots& dots, int64_t row) {
  for (; row + Rows <= dots.rows; row += Rows) dot_rows_with_keys<Codec, Rows>(dots, row);
  if constexpr (Rows > 1) dot_keys_from<Codec, Rows - 1>(dots, row);
}

template <class Codec>
void dot_keys(const KeyDots& dots) {
  dot_keys_from<Codec>(dots, 0);
}

AttentionKernels make_kernels() {
  AttentionKernels kernels;
  kernels.lanes = lanes<float>;
  kernels.panel_rows = panel_vectors * lanes<float>;
  kernels.weigh_by_rows = weigh_by_rows;
  kernels.finish_by_rows = finish_by_rows;
  kernels.finish_by_lanes = finish_by_lanes;
  kernels.floats = {multiply_panel<Plain<float>, false>, weigh_by_lanes<false>,
                    multiply_panel<Plain<float>, true>};
  kernels.soft_cap = soft_cap;
  kernels.apply_mask = apply_mask;
  kernels.sines_and_cosines = sines_and_cosines;
  kernels.turn_halves = turn_halves;
  kernels.turn_neighbours = turn_neighbours;
  kernels.dot_keys[slot(DType::f32)] = dot_keys<Plain<float>>;
#if TENON_HAS_VECTORS
  kernels.dot_keys[slot(DType::f16)] = dot_keys<Half<DType::f16>>;
  kernels.dot_keys[slot(DType::bf16)] = dot_keys<Half<DType::bf16>>;
  for (const DType dtype : float8_dtypes) kernels.dot_keys[slot(dtype)] = dot_keys<Float8>;
#endif
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512bf16")) {
    kernels.pairs = {multiply_panel<Bf16Pairs, false>, weigh_by_lanes<true>,
                     multiply_panel<Bf16Pairs, true>};
    kernels.pair_rows = pair_rows;
  }
#endif
  return kernels;
}

const AttentionKernels* target_attention_kernels() {
  static const AttentionKernels kernels = make_kernels();
  return &kernels;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_EXPORT_KERNELS(attention_kernels)
#endif
