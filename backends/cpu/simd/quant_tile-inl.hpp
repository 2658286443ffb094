// The int8 tile that every quantised format unpacks into, and its product with activations.
#if defined(TENON_CPU_QUANT_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_QUANT_TILE_INL
#undef TENON_CPU_QUANT_TILE_INL
#else
#define TENON_CPU_QUANT_TILE_INL
#endif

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
template <int SubBlocks, bool HasMin, int Bits>
struct Tile {
  static constexpr int sub_blocks = SubBlocks;
  static constexpr bool has_min = HasMin;
  static constexpr int bits = Bits;
  static constexpr int factor_count = SubBlocks * (HasMin ? 2 : 1);

  Words codes[step_words];
  Vec<float> factors[factor_count];  ///< The scales, and then the mins.
};

// ---- A `Dot` is a running sum of products of codes with activations. `add` takes the words of a
// sub-block in order. Highway 1.0.3 has none of the instructions.

HWY_INLINE Vec<int32_t> broadcast_word(const std::int8_t* activations, int word) {
  int32_t bits = 0;
  std::memcpy(&bits, activations + 4 * word, sizeof bits);
  return splat<int32_t>(bits);
}

template <int Bits>
struct PortableDot {
  HWY_INLINE void add(Words codes, const std::int8_t* activations, int word) {
#if TENON_HAS_VECTORS && HWY_ARCH_ARM_A64
    const int8x16_t left = as<std::int8_t>(codes).raw;
    const int8x16_t right = as<std::int8_t>(broadcast_word(activations, word)).raw;
    sum.raw += vpaddq_s32(vpaddlq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right))),
                          vpaddlq_s16(vmull_high_s8(left, right)));
#else
    TENON_EACH(i, 4) {
      sum = hn::Add(sum, hn::Mul(signed_byte(codes, i), splat<int32_t>(activations[4 * word + i])));
    }
#endif
  }
  HWY_INLINE Vec<int32_t> total() const { return sum; }

  Vec<int32_t> sum;
};

#if HWY_TARGET == HWY_AVX3

template <int Bits>
struct NativeDot : PortableDot<Bits> {
  HWY_INLINE void add(Words codes, const std::int8_t* activations, int word) {
    asm("vpdpbusd %2, %1, %0"
        : "+v"(this->sum.raw)
        : "v"(codes.raw), "v"(broadcast_word(activations, word).raw));
  }
};

#elif TENON_HAS_VECTORS && HWY_ARCH_X86

/// pmaddubsw multiplies unsigned by signed bytes, and saturates each sum of two to 16 bits.
template <int Bits>
struct NativeDot {
  HWY_INLINE void add(Words codes, const std::int8_t* activations, int word) {
    // So many sums of two cannot overflow.
    constexpr int chain = Bits == 8 ? 1 : 128 >> Bits;
    if (word % chain == 0 && word != 0) sum = total();
    auto left = codes.raw;
    auto right = broadcast_word(activations, word).raw;
    // Signed codes give their signs to the activations, which are never -128.
#if HWY_TARGET == HWY_AVX2
    if constexpr (Bits == 8) right = _mm256_sign_epi8(right, left), left = _mm256_abs_epi8(left);
    const Vec<std::int16_t> pairs{_mm256_maddubs_epi16(left, right)};
#else
    if constexpr (Bits == 8) right = _mm_sign_epi8(right, left), left = _mm_abs_epi8(left);
    const Vec<std::int16_t> pairs{_mm_maddubs_epi16(left, right)};
#endif
    narrow = word % chain == 0 ? pairs : hn::Add(narrow, pairs);
    // GCC would otherwise put off the additions, and run out of registers.
    asm("" : "+x"(narrow.raw));
    if (word >= chain) asm("" : "+x"(sum.raw));
  }

  HWY_INLINE Vec<int32_t> total() const {
    const auto ones = splat<std::int16_t>(1).raw;
#if HWY_TARGET == HWY_AVX2
    return hn::Add(sum, Vec<int32_t>{_mm256_madd_epi16(narrow.raw, ones)});
#else
    return hn::Add(sum, Vec<int32_t>{_mm_madd_epi16(narrow.raw, ones)});
#endif
  }

  Vec<int32_t> sum;
  Vec<std::int16_t> narrow;
};

#elif TENON_HAS_VECTORS && HWY_ARCH_ARM_A64

template <int Bits>
struct NativeDot : PortableDot<Bits> {
  HWY_INLINE void add(Words codes, const std::int8_t* activations, int word) {
    asm(".arch_extension dotprod\n sdot %0.4s, %1.16b, %2.16b"
        : "+w"(this->sum.raw)
        : "w"(codes.raw), "w"(broadcast_word(activations, word).raw));
  }
};

#else

template <int Bits>
using NativeDot = PortableDot<Bits>;

#endif

/// The f32 sums of `Rows` rows by `Panels` panels, in registers.
template <template <int> class Dot, int Rows, int Panels>
struct Accumulator {
  /// From `row` and `panel` on. Rows past the product's last repeat it.
  HWY_INLINE Accumulator(const QuantProduct& product, int64_t row, int64_t panel) {
    TENON_EACH(r, Rows) {
      const int64_t from = std::min(row + r, product.rows - 1);
      rows[r] = product.activations + from * product.steps_per_row;
      TENON_EACH(p, Panels) {
        sums[r][p] = product.start == nullptr
                         ? splat<float>(0)
                         : load(Tag<float>(), product.start + from * product.start_stride +
                                                  (panel + p) * sizeof(Vec<float>));
      }
    }
  }

  /// Adds the product of one step. `tiles` has one for each panel.
  template <class T>
  HWY_INLINE void add(const T* const (&tiles)[Panels], int64_t step) {
    constexpr int words = step_words / T::sub_blocks;
    Vec<float> scaled[Rows][Panels];
    TENON_EACH(sub, T::sub_blocks) {
      Dot<T::bits> dots[Rows][Panels];
      TENON_EACH(r, Rows) {
        TENON_EACH(p, Panels) {
          dots[r][p].sum = splat<int32_t>(T::has_min ? 0 : rows[r][step].offsets[sub]);
        }
      }
      TENON_EACH(w, words) {
        TENON_EACH(r, Rows) {
          TENON_EACH(p, Panels) {
            dots[r][p].add(tiles[p]->codes[sub * words + w], rows[r][step].codes + 4 * sub * words,
                           w);
          }
        }
      }
      TENON_EACH(r, Rows) {
        TENON_EACH(p, Panels) {
          const Vec<float> dot = hn::ConvertTo(Tag<float>(), dots[r][p].total());
          const Vec<float> scale = tiles[p]->factors[sub];
          scaled[r][p] = sub == 0 ? hn::Mul(dot, scale) : hn::MulAdd(dot, scale, scaled[r][p]);
          if constexpr (T::has_min) {
            sums[r][p] = hn::NegMulAdd(tiles[p]->factors[T::sub_blocks + sub],
                                       splat<float>(rows[r][step].sums[sub]), sums[r][p]);
          }
          if (sub + 1 < T::sub_blocks) continue;
          sums[r][p] = hn::MulAdd(scaled[r][p], splat<float>(rows[r][step].scale), sums[r][p]);
        }
      }
    }
  }

  HWY_INLINE void write(const QuantProduct& product, int64_t row, int64_t panel) const {
    TENON_EACH(r, Rows) {
      if (row + r >= product.rows) break;
      Byte* const out = product.out + (row + r) * product.out_stride;
      TENON_EACH(p, Panels) store(Tag<float>(), sums[r][p], out + (panel + p) * sizeof(Vec<float>));
    }
  }

  const RoundedStep* rows[Rows];
  Vec<float> sums[Rows][Panels];
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
