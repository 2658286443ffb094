// The int8 tile that every quantised format unpacks into, and its product with activations.
#if defined(TENON_CPU_QUANT_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_QUANT_TILE_INL
#undef TENON_CPU_QUANT_TILE_INL
#else
#define TENON_CPU_QUANT_TILE_INL
#endif

#include <cstddef>

#include "simd/codecs-inl.hpp"
#include "simd/quant_kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Four bytes of each column of a panel.
using Words = Vec<uint32_t>;

inline constexpr int step_words = quant_step / 4;

/// Byte `index` of each word, with its sign.
template <class V>
HWY_INLINE Vec<int32_t> signed_byte(V words, int index) {
  return hn::ShiftRight<24>(hn::ShiftLeftSame(as<int32_t>(words), 24 - 8 * index));
}

/// VNNI multiplies unsigned by signed bytes.
using Code = std::conditional_t<HWY_TARGET == HWY_AVX3, std::uint8_t, std::int8_t>;

/// One step of a panel: `weight = scale * (code - zero point) - min`. Codes of fewer than 8 `Bits`
/// are not negative.
template <int BlockSteps, int SubBlocks, bool HasMin, int Bits>
struct Tile {
  static constexpr int block_steps = BlockSteps;
  static constexpr int sub_blocks = SubBlocks;
  static constexpr bool has_min = HasMin;
  static constexpr int bits = Bits;
  static constexpr int factor_count = SubBlocks * (HasMin ? 2 : 1);

  Words codes[step_words];
  Vec<float> factors[factor_count];  ///< The scales, and then the mins.
};

/// The words of a `RoundedStep`, of a different one in each lane.
struct StepByLane {
  Words words[sizeof(RoundedStep) / 4];
};

inline constexpr int scale_word = offsetof(RoundedStep, scale) / 4;
inline constexpr int sum_word = offsetof(RoundedStep, sums) / 4;

HWY_INLINE Words word_of(const StepByLane& step, int index) { return step.words[index]; }

HWY_INLINE Words word_of(const RoundedStep& step, int index) {
  uint32_t word = 0;
  std::memcpy(&word, reinterpret_cast<const Byte*>(&step) + 4 * index, sizeof word);
  return splat<uint32_t>(word);
}

// ---- A `Dot` adds to `sum` the products of a word of a tile with the same word of a step. It gets
// all the words of a sub-block, in order. Highway 1.0.3 has none of the instructions.

template <class T>
struct PortableDot {
  template <class Step>
  HWY_INLINE void add(const T& tile, const Step& step, int word) {
#if TENON_HAS_VECTORS && HWY_ARCH_ARM_A64
    const int8x16_t left = as<std::int8_t>(tile.codes[word]).raw;
    const int8x16_t right = as<std::int8_t>(word_of(step, word)).raw;
    sum.raw += vpaddq_s32(vpaddlq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right))),
                          vpaddlq_s16(vmull_high_s8(left, right)));
#else
    TENON_EACH(i, 4) {
      const Vec<int32_t> factors = splat<int32_t>(step.codes[4 * word + i]);
      sum = hn::Add(sum, hn::Mul(signed_byte(tile.codes[word], i), factors));
    }
#endif
  }

  Vec<int32_t> sum;
};

#if HWY_TARGET == HWY_AVX3

/// Adds to each lane the products of its four unsigned `codes` with its four signed `factors`.
HWY_INLINE Vec<int32_t> add_dots(Vec<int32_t> sum, Words codes, Words factors) {
  auto raw = sum.raw;
  asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(codes.raw), "v"(factors.raw));
  return {raw};
}

/// The same for two signed 16-bit numbers on each side.
HWY_INLINE Vec<int32_t> add_wide_dots(Vec<int32_t> sum, Vec<int32_t> left, Vec<int32_t> right) {
  auto raw = sum.raw;
  asm("vpdpwssd %2, %1, %0" : "+v"(raw) : "v"(left.raw), "v"(right.raw));
  return {raw};
}

template <class T>
struct NativeDot {
  template <class Step>
  HWY_INLINE void add(const T& tile, const Step& step, int word) {
    sum = add_dots(sum, tile.codes[word], word_of(step, word));
  }

  Vec<int32_t> sum;
};

#elif TENON_HAS_VECTORS && HWY_ARCH_X86

#undef TENON_X86
#if HWY_TARGET == HWY_AVX2
#define TENON_X86(name) _mm256_##name
#else
#define TENON_X86(name) _mm_##name
#endif

/// pmaddubsw multiplies unsigned by signed bytes, and saturates each sum of two to 16 bits.
template <class T>
struct NativeDot {
  /// So many sums of two add up without overflow.
  static constexpr int chain = std::clamp(128 >> T::bits, 1, step_words / T::sub_blocks);

  template <class Step>
  HWY_INLINE void add(const T& tile, const Step& step, int word) {
    auto left = tile.codes[word].raw;
    auto right = word_of(step, word).raw;
    if constexpr (T::bits == 8) {
      // Signed codes give their signs to the activations, which are never -128.
      right = TENON_X86(sign_epi8)(right, left);
      left = TENON_X86(abs_epi8)(left);
    }
    const Vec<std::int16_t> pairs{TENON_X86(maddubs_epi16)(left, right)};
    narrow = word % chain == 0 ? pairs : hn::Add(narrow, pairs);
    // Without the barriers GCC puts off the additions, and runs out of registers.
    asm("" : "+x"(narrow.raw));
    if (word % chain != chain - 1) return;
    sum = hn::Add(sum, Vec<int32_t>{TENON_X86(madd_epi16)(narrow.raw, splat<std::int16_t>(1).raw)});
    asm("" : "+x"(sum.raw));
  }

  Vec<int32_t> sum;
  Vec<std::int16_t> narrow;
};

#elif TENON_HAS_VECTORS && HWY_ARCH_ARM_A64

// The directive lasts past its line, so it allows all else that the compiler may be using.
#undef TENON_SDOT
#ifdef __ARM_FEATURE_DOTPROD
#define TENON_SDOT "sdot %0.4s, %1.16b, "
#else
#define TENON_SDOT ".arch armv8.4-a+crypto+sve\n sdot %0.4s, %1.16b, "
#endif

template <class T>
struct NativeDot {
  HWY_INLINE void add(const T& tile, const StepByLane& step, int word) {
    asm(TENON_SDOT "%2.16b" : "+w"(sum.raw) : "w"(tile.codes[word].raw), "w"(step.words[word].raw));
  }

  /// One load serves four words.
  HWY_INLINE void add(const T& tile, const RoundedStep& step, int word) {
    const uint32x4_t codes = tile.codes[word].raw;
    const int8x16_t four = vld1q_s8(step.codes + word / 4 * 16);
    switch (word % 4) {
      case 0: asm(TENON_SDOT "%2.4b[0]" : "+w"(sum.raw) : "w"(codes), "w"(four)); break;
      case 1: asm(TENON_SDOT "%2.4b[1]" : "+w"(sum.raw) : "w"(codes), "w"(four)); break;
      case 2: asm(TENON_SDOT "%2.4b[2]" : "+w"(sum.raw) : "w"(codes), "w"(four)); break;
      default: asm(TENON_SDOT "%2.4b[3]" : "+w"(sum.raw) : "w"(codes), "w"(four));
    }
  }

  Vec<int32_t> sum;
};

#else

template <class T>
using NativeDot = PortableDot<T>;

#endif

/// Adds to `sums` the products of step `step` of some rows with a tile of each of some panels, but
/// for the rows' scales. `IsFirst` replaces the sums.
template <template <class> class Dot, bool IsFirst, class T, class Step, int Rows, int Panels>
HWY_INLINE void add_products(const Step* const (&rows)[Rows], int64_t step,
                             const T* const (&tiles)[Panels], Vec<float> (&sums)[Rows][Panels]) {
  constexpr int words = step_words / T::sub_blocks;
  TENON_EACH(sub, T::sub_blocks) {
    Dot<T> dots[Rows][Panels]{};
    TENON_EACH(r, Rows) {
      const Words start = T::has_min ? splat<uint32_t>(0) : word_of(rows[r][step], sum_word + sub);
      TENON_EACH(p, Panels) dots[r][p].sum = as<int32_t>(start);
    }
    TENON_EACH(word, words) {
      TENON_EACH(r, Rows) {
        TENON_EACH(p, Panels) dots[r][p].add(*tiles[p], rows[r][step], sub * words + word);
      }
    }
    TENON_EACH(r, Rows) {
      TENON_EACH(p, Panels) {
        const Vec<float> dot = hn::ConvertTo(Tag<float>(), dots[r][p].sum);
        const Vec<float> scale = tiles[p]->factors[sub];
        Vec<float>& sum = sums[r][p];
        sum = IsFirst && sub == 0 ? hn::Mul(dot, scale) : hn::MulAdd(dot, scale, sum);
        if constexpr (T::has_min) {
          sum = hn::NegMulAdd(tiles[p]->factors[T::sub_blocks + sub],
                              as<float>(word_of(rows[r][step], sum_word + sub)), sum);
        }
      }
    }
  }
}

/// Adds `products` to `sums`, each times its row's scale at `step`.
template <class Step, int Rows, int Panels>
HWY_INLINE void add_scaled(const Step* const (&rows)[Rows], int64_t step,
                           const Vec<float> (&products)[Rows][Panels],
                           Vec<float> (&sums)[Rows][Panels]) {
  TENON_EACH(r, Rows) {
    const Vec<float> scale = as<float>(word_of(rows[r][step], scale_word));
    TENON_EACH(p, Panels) sums[r][p] = hn::MulAdd(products[r][p], scale, sums[r][p]);
  }
}

/// `Rows` rows by `Panels` panels of a product's result, in registers. Rows past the product's last
/// repeat it.
template <int Rows, int Panels>
struct Sums {
  HWY_INLINE Sums(const QuantProduct& product, int64_t row, int64_t panel) {
    TENON_EACH(r, Rows) {
      const int64_t from = std::min(row + r, product.rows - 1);
      rows[r] = product.activations + from * product.steps_per_row;
      TENON_EACH(p, Panels) {
        const int64_t at = from * product.start_stride + (panel + p) * sizeof(Vec<float>);
        values[r][p] =
            product.start == nullptr ? splat<float>(0) : load(Tag<float>(), product.start + at);
      }
    }
  }

  HWY_INLINE void write(const QuantProduct& product, int64_t row, int64_t panel) const {
    TENON_EACH(r, Rows) {
      if (row + r >= product.rows) break;
      Byte* const out = product.out + (row + r) * product.out_stride;
      TENON_EACH(p, Panels) {
        store(Tag<float>(), values[r][p], out + (panel + p) * sizeof(Vec<float>));
      }
    }
  }

  const RoundedStep* rows[Rows];
  Vec<float> values[Rows][Panels];
};

/// Joins neighbouring lanes until `count` vectors, a power of two, are one.
template <class V, class Join>
HWY_INLINE V join_neighbours(V* vectors, [[maybe_unused]] int64_t count,
                             [[maybe_unused]] Join join) {
#if HWY_TARGET != HWY_SCALAR
  const hn::DFromV<V> tag;
  for (count /= 2; count > 0; count /= 2) {
    for (int64_t i = 0; i < count; ++i) {
      const V low = vectors[2 * i];
      const V high = vectors[2 * i + 1];
      vectors[i] = join(hn::ConcatEven(tag, high, low), hn::ConcatOdd(tag, high, low));
    }
  }
#endif
  return vectors[0];
}

inline constexpr auto add_lanes = [](auto a, auto b) TENON_INLINE { return hn::Add(a, b); };

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
