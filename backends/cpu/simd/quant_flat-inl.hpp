// The product of one row with the formats whose blocks are one step. Transposing such short blocks
// takes longer than multiplying them. So this reads a panel as one flat run of blocks, 16 at a
// time, wherever its columns end. A vector holds a quad: 16 bytes of each of four blocks.
#if defined(TENON_CPU_QUANT_FLAT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_QUANT_FLAT_INL
#undef TENON_CPU_QUANT_FLAT_INL
#else
#define TENON_CPU_QUANT_FLAT_INL
#endif

#include <iterator>
#include <utility>

#include "simd/byte_ops-inl.hpp"
#include "simd/quant_stream-inl.hpp"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

static_assert(flat_steps == lanes<float>);

/// A row's steps, with an array for each of their parts. They repeat until they are whole quads, so
/// that no load of codes crosses a cache line, and then for one more vector.
class FlatRow {
 public:
  HWY_INLINE FlatRow(const RoundedStep* row, int64_t steps, Byte* memory)
      : codes_(memory),
        scales_(memory + 32 * flat_length(steps)),
        sums_(scales_ + 4 * flat_length(steps)) {
    for (int64_t step = 0, source = 0; step < flat_period(steps) + flat_steps; ++step) {
      const RoundedStep& from = row[source];
      if (++source == steps) source = 0;
      TENON_EACH(half, 2)
      std::memcpy(codes(half, step & -4) + step % 4 * 16, from.codes + 16 * half, 16);
      std::memcpy(scales(step), &from.scale, 4);
      std::memcpy(sums(step), &from.sums, 4);
    }
  }

  /// The first or the second 16 of each step of the quad from `step` on.
  HWY_INLINE Byte* codes(int half, int64_t step) const { return codes_ + 32 * step + 64 * half; }
  HWY_INLINE Byte* scales(int64_t step) const { return scales_ + 4 * step; }
  /// Or offsets.
  HWY_INLINE Byte* sums(int64_t step) const { return sums_ + 4 * step; }

 private:
  Byte* codes_;
  Byte* scales_;
  Byte* sums_;
};

/// It needs `has_byte_ops`.
template <QuantFormat Format>
class FlatMultiplier {
  using From = Unpacker<Format>;
  static constexpr rules::QuantLayout layout = layout_of(Format);
  static constexpr int block_bytes = layout.block_bytes;
  static constexpr int quad_bytes = 4 * block_bytes;
  static constexpr bool has_min = From::Result::has_min;
  static constexpr bool has_fifth_bits = layout.values.high.bits != 0;
  static constexpr bool has_whole_bytes = layout.values.low.bits == 8;
  static constexpr bool has_exponents = layout.scaling == rules::scaling_power_of_two;

 public:
  /// The products of 16 blocks with the row's steps from `step` on, but for the row's scales.
  static HWY_INLINE Vec<float> multiply(const Byte* blocks, const FlatRow& row, int64_t step) {
    Vec<int32_t> dots[4];
    __m512i factors = _mm512_setzero_si512();
    TENON_EACH(quad, 4) {
      const Quad read =
          has_whole_bytes ? read_pairs(blocks, quad, factors) : read_quad(blocks, quad, factors);
      dots[quad] = splat<int32_t>(0);
      TENON_EACH(half, 2) {
        dots[quad] = add_dots(dots[quad], {read.codes[half]},
                              load(Tag<uint32_t>(), row.codes(half, step) + 128 * quad));
      }
    }
    const Vec<int32_t> transposed =
        add_pairs<16>(add_pairs<8>(dots[0], dots[1]), add_pairs<8>(dots[2], dots[3]));
    Vec<int32_t> totals{pick_bytes(in_order.vector(), transposed.raw)};
    if constexpr (!has_min) totals = hn::Add(totals, load(Tag<int32_t>(), row.sums(step)));
    const Vec<float> scales = has_exponents
                                  ? power_of_two({factors})
                                  : Vec<float>{_mm512_cvtph_ps(_mm512_castsi512_si256(factors))};
    const Vec<float> products = hn::Mul(hn::ConvertTo(Tag<float>(), totals), scales);
    if constexpr (!has_min) return products;
    const Vec<float> mins{_mm512_cvtph_ps(_mm512_extracti64x4_epi64(factors, 1))};
    return hn::MulAdd(mins, load(Tag<float>(), row.sums(step)), products);
  }

 private:
  /// The codes of the first 16 elements of each of four blocks, and of the second 16.
  struct Quad {
    __m512i codes[2];
  };

  /// Each load crosses a cache line, and too many such loads keep prefetches from arriving. So this
  /// stops GCC from loading the same bytes again for each use.
  static HWY_INLINE __m512i load_once(const Byte* from, int count) {
    __m512i bytes = count == 64 ? _mm512_loadu_si512(from)
                                : _mm512_castsi256_si512(load(hn::Half<Tag<Byte>>(), from).raw);
    asm("" : "+v"(bytes));
    return bytes;
  }

  /// It also puts the quad's scales into `factors`. Those are an exponent for each lane, or else 16
  /// scales and then 16 mins of f16.
  static HWY_INLINE Quad read_quad(const Byte* blocks, int quad, __m512i& factors) {
    const __m512i front = load_once(blocks + quad * quad_bytes, 64);
    const __m512i back = load_once(blocks + (quad + 1) * quad_bytes - 32, 32);
    const __m512i heads = has_fifth_bits ? pick_bytes(head_bytes.vector(), front, back) : front;
    const __mmask64 own =
        has_exponents ? uint64_t{0x1111} << 16 * quad : uint64_t{0xFF000000FF} << 8 * quad;
    factors = pick_bytes_into(factors, own, factor_bytes.vector(), heads);
    const __m512i packed = pick_bytes(code_bytes.vector(), front, back);
    return {{codes_of(packed, heads, 0), codes_of(packed, heads, 1)}};
  }

  /// The same for whole bytes. Pair `i` of blocks lies within vectors `i` and `i + 1`.
  static HWY_INLINE Quad read_pairs(const Byte* blocks, int quad, __m512i& factors) {
    __m512i pairs[2];
    TENON_EACH(i, 2) {
      const int pair = 2 * quad + i;
      const __m512i front = load_once(blocks + 64 * pair, 64);
      const __m512i back = load_once(blocks + 64 * (pair + 1), pair == 7 ? 32 : 64);
      factors = pick_bytes_into(factors, uint64_t{15} << 4 * pair, pair_scales.vector(), front);
      pairs[i] = _mm512_xor_si512(pick_bytes(pair_codes[pair].vector(), front, back),
                                  _mm512_set1_epi8(-128));
    }
    return {{_mm512_shuffle_i32x4(pairs[0], pairs[1], 0b10'00'10'00),
             _mm512_shuffle_i32x4(pairs[0], pairs[1], 0b11'01'11'01)}};
  }

  /// Picks from a quad's first 64 bytes and its last 32: `count` of each block from `offset` on,
  /// repeated to make 16.
  static constexpr ByteTable bytes_from(int offset, int count) {
    return ByteTable([=](int i) {
      const int at = i / 16 * block_bytes + offset + i % count;
      return at < 64 ? at : at + 96 - quad_bytes;
    });
  }

  static constexpr ByteTable code_bytes = bytes_from(layout.values.low.offset, 16);
  static constexpr ByteTable head_bytes = bytes_from(0, 8);
  static constexpr ByteTable factor_bytes{[](int i) {
    const int stride = has_fifth_bits ? 16 : block_bytes;
    return has_exponents ? i / 4 % 4 * stride : i / 2 % 4 * stride + i / 32 * 2 + i % 2;
  }};

  static constexpr ByteTable pair_scales{[](int i) { return i / 2 * block_bytes % 64 + i % 2; }};
  static constexpr auto pair_codes = []<int... Pairs>(std::integer_sequence<int, Pairs...>) {
    return std::array{ByteTable([](int i) {
      return (2 * Pairs + i / 32) * block_bytes + layout.values.low.offset + i % 32 - 64 * Pairs;
    })...};
  }
  (std::make_integer_sequence<int, 8>());

  static constexpr ByteTable in_order{[](int i) { return i / 4 % 4 * 16 + i / 16 * 4 + i % 4; }};
  static constexpr ByteTable levels{[](int i) { return From::levels[i % 16]; }};

  template <int Half>
  static constexpr ByteTable fifth_bits{
      [](int i) { return 8 * layout.values.high.offset + 16 * Half + i % 16; }};

  static HWY_INLINE __m512i codes_of(__m512i packed, __m512i heads, int half) {
    if constexpr (layout.levels != rules::levels_linear)
      return pick_bytes(half == 0 ? packed : hn::ShiftRight<4>(Words{packed}).raw, levels.vector());
    const __m512i codes =
        half == 0 ? move_bits({packed}, 4, 0, 0).raw : extract_bits(packed, 4, 4, 0);
    if constexpr (!has_fifth_bits) return codes;
    const __mmask64 is_set = pick_bits((half == 0 ? fifth_bits<0> : fifth_bits<1>).vector(), heads);
    return _mm512_mask_add_epi8(codes, is_set, codes, _mm512_set1_epi8(16));
  }

  /// Within each 16 bytes, the sums of neighbouring lanes of `low` and then of `high`. Each lane
  /// is a sum of `Terms` products, and if that fits 16 bits, two instructions do.
  template <int Terms>
  static HWY_INLINE Vec<int32_t> add_pairs(Vec<int32_t> low, Vec<int32_t> high) {
    if constexpr (Terms * 127 * (1 << From::bits) < 1 << 15)
      return {_mm512_madd_epi16(_mm512_packs_epi32(low.raw, high.raw), _mm512_set1_epi16(1))};
    const __m512 left = as<float>(low).raw;
    const __m512 right = as<float>(high).raw;
    return hn::Add(as<int32_t>(Vec<float>{_mm512_shuffle_ps(left, right, 0b10'00'10'00)}),
                   as<int32_t>(Vec<float>{_mm512_shuffle_ps(left, right, 0b11'01'11'01)}));
  }
};

/// Lane `i` gets the sum of vector `i`. It adds lanes that are 8, 4, 2 and then 1 apart, so a sum
/// has the same bits whichever lane its column starts in.
HWY_INLINE Vec<float> add_across_lanes(const Vec<float> (&vectors)[lanes<float>]) {
  __m512 quarters[4];
  TENON_EACH(i, 4) {
    __m512 halves[2];
    TENON_EACH(j, 2) {
      const __m512 low = vectors[i + 8 * j].raw;
      const __m512 high = vectors[i + 8 * j + 4].raw;
      halves[j] = _mm512_add_ps(_mm512_shuffle_f32x4(low, high, 0b01'00'01'00),
                                _mm512_shuffle_f32x4(low, high, 0b11'10'11'10));
    }
    quarters[i] = _mm512_add_ps(_mm512_shuffle_f32x4(halves[0], halves[1], 0b10'00'10'00),
                                _mm512_shuffle_f32x4(halves[0], halves[1], 0b11'01'11'01));
  }
  Words words[4];
  TENON_EACH(i, 4) words[i] = as<uint32_t>(Vec<float>{quarters[i]});
  transpose_words(words);
  return hn::Add(hn::Add(as<float>(words[0]), as<float>(words[2])),
                 hn::Add(as<float>(words[1]), as<float>(words[3])));
}

template <QuantFormat Format>
void stream_flat(const QuantProduct& product, Byte* scratch) {
  const int64_t steps = product.steps;
  WeightPrefetcher<Format> prefetcher(product, 0);
  const FlatRow row(product.activations, steps, scratch);
  const int64_t period = flat_period(steps);
  const Byte* blocks = product.weights;
  for (int64_t panel = 0; panel < product.panels; ++panel) {
    prefetcher.start_panel();
    Vec<float> columns[lanes<float>];
    Vec<float> sums = splat<float>(0);
    int64_t step = 0;   // Within the column.
    int64_t place = 0;  // Within the repeated row.
    for (Vec<float>* column = columns; column != std::end(columns);) {
      prefetcher.step();
      const Vec<float> products = FlatMultiplier<Format>::multiply(blocks, row, place);
      const Vec<float> scales = load(Tag<float>(), row.scales(place));
      place += place + flat_steps < period ? flat_steps : flat_steps - period;
      blocks += flat_steps * block_bytes_of(Format);
      if (step + flat_steps < steps) {
        sums = hn::MulAdd(products, scales, sums);
        step += flat_steps;
      } else {
        // The lanes past the column's end start the next.
        const auto ends = static_cast<__mmask16>((1U << (steps - step)) - 1);
        (column++)->raw = _mm512_mask3_fmadd_ps(products.raw, scales.raw, sums.raw, ends);
        sums.raw = _mm512_maskz_mul_ps(static_cast<__mmask16>(~ends), products.raw, scales.raw);
        step += flat_steps - steps;
      }
    }
    add_to_panel(product, panel, add_across_lanes(columns));
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
