// Unpacks any quantised format into tiles, from the format's layout. The blocks of a panel are
// transposed while they are still packed. Each lane then decodes its own column's block with shifts
// and masks, so the same code serves every vector width.
#if defined(TENON_CPU_QUANT_UNPACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_QUANT_UNPACK_INL
#undef TENON_CPU_QUANT_UNPACK_INL
#else
#define TENON_CPU_QUANT_UNPACK_INL
#endif

#include "simd/byte_ops-inl.hpp"
#include "simd/quant_tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR

/// `Bytes` from each of several places that are `stride` apart, side by side.
template <int Bytes, class D>
HWY_INLINE hn::Vec<D> load_strided(D tag, const Byte* from, int64_t stride) {
  constexpr int64_t places = hn::MaxLanes(D()) * sizeof(hn::TFromD<D>) / Bytes;
  if constexpr (places == 1) {
    return load(tag, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, load_strided<Bytes>(half, from + places / 2 * stride, stride),
                       load_strided<Bytes>(half, from, stride));
  }
}

/// Transposes the words of four vectors, within each 16 bytes.
HWY_INLINE void transpose_words(Words* words) {
  const Tag<uint32_t> narrow;
  const Tag<uint64_t> wide;
  Vec<uint64_t> pairs[2][2];
  TENON_EACH(i, 2) {
    pairs[0][i] = as<uint64_t>(hn::InterleaveLower(narrow, words[2 * i], words[2 * i + 1]));
    pairs[1][i] = as<uint64_t>(hn::InterleaveUpper(narrow, words[2 * i], words[2 * i + 1]));
  }
  TENON_EACH(i, 2) {
    words[2 * i] = as<uint32_t>(hn::InterleaveLower(wide, pairs[i][0], pairs[i][1]));
    words[2 * i + 1] = as<uint32_t>(hn::InterleaveUpper(wide, pairs[i][0], pairs[i][1]));
  }
}

#endif

/// One block of each column of a panel.
struct Blocks {
  /// `Count` words of each, from byte `offset` on.
  template <int Count>
  HWY_INLINE void read(int offset, Words* words) const {
    const Byte* const from = first + offset;
#if HWY_TARGET != HWY_SCALAR
#if HWY_TARGET == HWY_AVX3
    // Half the loads, which are what limits the other way.
    if constexpr (Count == 8) {
      Words halves[8];
      TENON_EACH(i, 8) {
        halves[i] = load_strided<32>(Tag<uint32_t>(), from + (i + (i & 4)) * stride, 4 * stride);
      }
      transpose_words(halves);
      transpose_words(halves + 4);
      TENON_EACH(i, 4) {
        words[i].raw = _mm512_shuffle_i32x4(halves[i].raw, halves[i + 4].raw, 0b10'00'10'00);
        words[i + 4].raw = _mm512_shuffle_i32x4(halves[i].raw, halves[i + 4].raw, 0b11'01'11'01);
      }
      return;
    }
#endif
    TENON_EACH(i, Count) {
      words[i] = load_strided<16>(Tag<uint32_t>(), from + i / 4 * 16 + i % 4 * stride, 4 * stride);
      if (i % 4 == 3) transpose_words(words + i - 3);
    }
#else
    TENON_EACH(i, Count) words[i] = load(Tag<uint32_t>(), from + 4 * i);
#endif
  }

  const Byte* first;
  int64_t stride;
};

/// `bits` bits of each byte, moved from bit `from` to bit `to`.
HWY_INLINE Words move_bits(Words words, int bits, int from, int to) {
  const Words moved =
      from >= to ? hn::ShiftRightSame(words, from - to) : hn::ShiftLeftSame(words, to - from);
  return hn::And(moved, splat<uint32_t>(0x01010101U * (((1U << bits) - 1) << to)));
}

/// Each byte, which is below 16, replaced by that entry of `table`.
HWY_INLINE Words look_up(const std::array<Byte, 16>& table, Words indices) {
#if HWY_TARGET != HWY_SCALAR
  return as<uint32_t>(
      hn::TableLookupBytes(hn::LoadDup128(Tag<Byte>(), table.data()), as<Byte>(indices)));
#else
  HWY_ALIGN Byte bytes[sizeof(Words)];
  store(Tag<uint32_t>(), indices, bytes);
  for (Byte& byte : bytes) byte = table[byte];
  return load(Tag<uint32_t>(), bytes);
#endif
}

/// `2^(code - 128)`, which is subnormal for 0 and 1.
HWY_INLINE Vec<float> power_of_two(Words codes) {
  const Vec<int32_t> normal = hn::ShiftLeft<23>(hn::Sub(as<int32_t>(codes), splat<int32_t>(1)));
  return as<float>(
      hn::Max(normal, hn::ShiftLeft<21>(hn::Add(as<int32_t>(codes), splat<int32_t>(1)))));
}

/// The f16 in the low half of each word.
HWY_INLINE Vec<float> widen_low_f16(Words words) {
  const hn::Rebind<uint16_t, Tag<uint32_t>> halves;
  HWY_ALIGN Byte bytes[sizeof(Words)];
  store(halves, hn::TruncateTo(halves, words), bytes);
  return Half<DType::f16>().read(bytes);
}

/// With `IsNarrow`, it needs `has_byte_ops`, and leaves the scales and mins of sub-blocks as
/// integers: each factor of a tile is 256 times one, in the low 16 bits of a lane.
template <QuantFormat Format, bool IsNarrow = false>
class Unpacker {
  static constexpr rules::QuantLayout layout = layout_of(Format);
  static constexpr rules::BitField low = layout.values.low;
  static constexpr rules::BitField high = layout.values.high;
  static constexpr int sub_blocks = quant_step / layout.sub_block_elements;

 public:
  static constexpr int bits = layout.levels == rules::levels_iq4    ? 8
                              : layout.levels == rules::levels_e2m1 ? 5
                                                                    : low.bits + high.bits;
  static constexpr int block_steps = layout.block_elements / quant_step;
  static constexpr int block_bytes = layout.block_bytes;
  static constexpr int zero_point = bits == 8 ? (std::is_signed_v<Code> ? 0 : 128)
                                    : layout.levels == rules::levels_e2m1
                                        ? 12
                                        : layout.values.zero_point;

  /// What each code of a format that is not linear stands for.
  static constexpr std::array<Byte, 16> levels = [] {
    std::array<Byte, 16> table{};
    for (int code = 0; code < 16; ++code) {
      table[code] = static_cast<Byte>(rules::level_of(layout, code) + zero_point);
    }
    return table;
  }();

  /// Formats share a type of tile, and so its kernels, wherever they can.
  using Result = Tile<block_steps, sub_blocks, rules::has_min(layout),
                      HWY_ARCH_X86 && TENON_HAS_VECTORS && !has_masks ? std::max(bits, 4) : 8>;

  /// Calls `use(tile, step)` for each of a panel's steps, in order.
  template <class Use>
  static HWY_INLINE void for_each_tile(const Byte* weights, int64_t stride, int64_t steps,
                                       Use use) {
    for_each_tile(weights, stride, steps, use, [](auto... /*block*/) TENON_INLINE {});
  }

  /// It also calls `end_block(first step, scale, min)` after the tiles of each block.
  template <class Use, class EndBlock>
  static HWY_INLINE void for_each_tile(const Byte* weights, int64_t stride, int64_t steps, Use use,
                                       EndBlock end_block) {
    for (int64_t first = 0; first < steps; first += block_steps, weights += block_bytes) {
      Unpacker unpacker({weights, stride}, first != 0);
      // Unrolled, the loop is up to a third slower on Zen 5 once the weights outgrow its L2 cache.
#pragma GCC unroll 1
      for (int chunk = 0; chunk < chunks; ++chunk) {
        unpacker.read_chunk(chunk * chunk_elements);
        TENON_EACH(i, chunk_steps) {
          use(unpacker.tile_at(chunk, i), first + chunk * chunk_steps + i);
        }
      }
      end_block(first, unpacker.d_, unpacker.m_);
    }
  }

 private:
  /// A block is unpacked in chunks of a few steps.
  static constexpr int chunk_steps = std::min(block_steps, IsNarrow ? 4 : 2);
  static constexpr int chunk_elements = chunk_steps * quant_step;
  static constexpr int chunks = block_steps / chunk_steps;

  static constexpr int scale_words = (block_steps * Result::factor_count + 3) / 4;

  /// Whether 32 bytes hold a whole block.
  static constexpr bool is_short = block_bytes <= 32;

  /// The 16 bytes from here have the scales, and in a short block all else that precedes the codes.
  /// There they end where the codes start, so that one load takes both.
  static constexpr int head_offset = is_short                       ? low.offset - 16
                                     : layout.d_offset == 0         ? 0
                                     : layout.scales.high.bits != 0 ? layout.scales.low.offset - 4
                                                                    : layout.scales.low.offset;

  /// It is faster if it `may_look_back`: read up to 16 bytes before each block.
  HWY_INLINE Unpacker(Blocks blocks, bool may_look_back) : blocks_(blocks) {
    if constexpr (is_short) {
      read_short(may_look_back);
    } else {
      blocks.read<4>(head_offset, head_);
      // The first chunk replaces these, which compilers cannot tell.
      for (Words& words : low_) words = splat<uint32_t>(0);
      for (Words& words : high_) words = splat<uint32_t>(0);
    }
    if constexpr (layout.scales.low.bits != 0) {
      TENON_EACH(i, scale_words) scales_[i] = four_scales(4 * i);
    }
    Words d;
    if constexpr (layout.d_offset == 0) {
      d = head_at(0);
    } else {
      // It ends the block.
      Words last[4];
      blocks.read<4>(block_bytes - 16, last);
      d = hn::ShiftRightSame(last[3], 8 * (layout.d_offset + 4 - block_bytes));
    }
    if constexpr (layout.scaling == rules::scaling_power_of_two) {
      d_ = power_of_two(d);
    } else {
      d_ = widen_low_f16(d);
    }
    m_ = Result::has_min ? widen_low_f16(hn::ShiftRight<16>(d)) : splat<float>(0);
  }

  HWY_INLINE void read_short(bool may_look_back) {
    Words words[8];
    if (HWY_TARGET == HWY_AVX3 && HWY_LIKELY(may_look_back)) {
      blocks_.read<8>(head_offset, words);
    } else {
      blocks_.read<4>(0, words);
      blocks_.read<4>(low.offset, words + 4);
      constexpr int spare_bits = -low.offset * 8 & 31;
      const Words second = words[1];
      words[2] = words[3] = hn::ShiftLeft<spare_bits>(words[0]);
      if constexpr (low.offset == 8) words[3] = second;
      if constexpr (low.offset == 6) {
        words[3] = hn::Or(hn::ShiftRight<16>(words[0]), hn::ShiftLeft<16>(second));
      }
    }
    TENON_EACH(i, 4) head_[i] = words[i], low_[i] = words[4 + i];
  }

  /// The bytes from `offset` of the block to the end of their word.
  HWY_INLINE Words head_at(int offset) const {
    const unsigned place = offset - head_offset;
    return hn::ShiftRightSame(head_[place / 4], place % 4 * 8);
  }

  /// A field's item `first` and the three after it, one in each byte from bit `to` on.
  HWY_INLINE Words four_items(rules::BitField field, int first, int to) const {
    const auto from = [&](int item) TENON_INLINE {
      return move_bits(head_at(rules::field_byte(field, item)), field.bits,
                       rules::field_shift(field, item), to);
    };
    if (field.run >= 4) return from(first);
    Words four = splat<uint32_t>(0);
    TENON_EACH(i, 4) {
      four = hn::OrAnd(four, hn::ShiftLeftSame(from(first + i), 8 * i),
                       splat<uint32_t>(0xFFU << 8 * i));
    }
    return four;
  }

  /// `rules::read_scale` of item `first` and the three after it, as signed bytes.
  HWY_INLINE Words four_scales(int first) const {
    constexpr rules::PackedIntegers scales = layout.scales;
    if constexpr (layout.scaling == rules::scaling_six_bit_with_min) {
      const Words six = head_at(scales.low.offset + first / 8 * 4);
      if (first % 8 == 0) return move_bits(six, 6, 0, 0);
      return hn::Or(move_bits(head_at(scales.low.offset + 8), 4, first / 8 * 4, 0),
                    move_bits(six, 2, 6, 4));
    } else if constexpr (scales.high.bits == 0) {
      return four_items(scales.low, first, 0);
    } else {
      const Words codes =
          hn::Or(four_items(scales.low, first, 0), four_items(scales.high, first, scales.low.bits));
      // Subtracts the zero point, with no borrow from the next byte.
      return hn::Xor(hn::Add(codes, splat<uint32_t>(0x01010101U * (128 - scales.zero_point))),
                     splat<uint32_t>(0x80808080U));
    }
  }

  /// `of_block` is the block's scale or min.
  HWY_INLINE Vec<float> factor_at(unsigned item, Vec<float> of_block) const {
#if HWY_TARGET == HWY_AVX3
    if constexpr (IsNarrow) {
      // An index with its top bit set gives 0.
      const Words starts =
          hn::ShiftLeft<10>(hn::And(hn::Iota(Tag<uint32_t>(), 0), splat<uint32_t>(3)));
      const Words places = hn::Or(starts, splat<uint32_t>(0x80800080U | item % 4 << 8));
      return as<float>(hn::TableLookupBytesOr0(as<Byte>(scales_[item / 4]), as<Byte>(places)));
    }
#endif
    return hn::Mul(of_block, hn::ConvertTo(Tag<float>(), signed_byte(scales_[item / 4], item % 4)));
  }

  static HWY_INLINE Words bits_of_codes(Words words, int count, int from, int to) {
#if HWY_TARGET == HWY_AVX3
    if (IsNarrow && from != to) return {extract_bits(words.raw, count, from, to)};
#endif
    return move_bits(words, count, from, to);
  }

  /// Makes `words` start with a field's bits for the chunk at `element`.
  template <int Count>
  HWY_INLINE void advance(rules::BitField field, int element, Words (&words)[Count]) const {
    const int chunk_bits = chunk_elements / field.run * field.bits;
    if (chunk_bits >= 8 || rules::field_shift(field, element) == 0) {
      TENON_EACH(i, Count / 8)
      blocks_.read<8>(rules::field_byte(field, element) + 32 * i, words + 8 * i);
    } else {
#pragma GCC unroll 16
      for (Words& word : words) word = hn::ShiftRightSame(word, chunk_bits);
    }
  }

  /// Chunks come in order.
  HWY_INLINE void read_chunk(int element) {
    if constexpr (!is_short) advance(low, element, low_);
    if constexpr (!is_short && high.bits != 0) advance(high, element, high_);
  }

  /// The codes of `element` of the chunk, and of the three after it.
  HWY_INLINE Words codes_at(int element) const {
    const Words codes = bits_of_codes(low_[(rules::field_byte(low, element) - low.offset) / 4],
                                      low.bits, rules::field_shift(low, element), 0);
    if constexpr (layout.levels != rules::levels_linear) {
      return look_up(levels, codes);
    } else if constexpr (high.bits == 0) {
      return zero_point == 128 ? hn::Xor(codes, splat<uint32_t>(0x80808080U)) : codes;
    } else if constexpr (high.run == 1) {
#if TENON_HAS_VECTORS
      // Each byte gets a copy of the byte that has its bit.
      const Words copies = as<uint32_t>(hn::TableLookupBytes(
          as<Byte>(head_at(high.offset)),
          hn::Add(hn::And(hn::Iota(Tag<Byte>(), 0), splat<Byte>(12)), splat<Byte>(element / 8))));
      const auto is_set =
          hn::TestBit(as<Byte>(copies), as<Byte>(splat<uint32_t>(0x08040201U << element % 8)));
      return as<uint32_t>(
          hn::IfThenElse(is_set, hn::Add(as<Byte>(codes), splat<Byte>(16)), as<Byte>(codes)));
#endif
      // The product has each of four neighbouring bits at bit 4 of a byte.
      const Words four =
          hn::And(hn::ShiftRightSame(head_at(high.offset), element), splat<uint32_t>(15));
      return hn::OrAnd(codes, hn::Mul(four, splat<uint32_t>(0x02040810)),
                       splat<uint32_t>(0x10101010));
    } else {
      return hn::Or(codes, bits_of_codes(high_[element % 32 / 4], high.bits,
                                         rules::field_shift(high, element), low.bits));
    }
  }

  HWY_INLINE Result tile_at(int chunk, int step) const {
    Result tile{};
    TENON_EACH(word, step_words) tile.codes[word] = codes_at(step * 4 * step_words + 4 * word);
    if constexpr (layout.scales.low.bits == 0) {
      tile.factors[0] = d_;
      if constexpr (Result::has_min) tile.factors[1] = hn::Neg(m_);
    } else {
      TENON_EACH(sub, sub_blocks) {
        const int item = (chunk * chunk_steps + step) * sub_blocks + sub;
        tile.factors[sub] = factor_at(item, d_);
        if constexpr (Result::has_min) {
          tile.factors[sub_blocks + sub] = factor_at(block_steps * sub_blocks + item, m_);
        }
      }
    }
    return tile;
  }

  Blocks blocks_;
  Words head_[4];
  Words scales_[scale_words];
  Words low_[std::max(low.run / 4, 8)];
  Words high_[8];
  Vec<float> d_;
  Vec<float> m_;
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
