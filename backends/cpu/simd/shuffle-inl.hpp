// Small steps, short rows and little permutations, as one table lookup for each vector of output.
// Included once for each target.
#if defined(TENON_CPU_SHUFFLE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_SHUFFLE_INL
#undef TENON_CPU_SHUFFLE_INL
#else
#define TENON_CPU_SHUFFLE_INL
#endif

#include <algorithm>
#include <bit>

#include "simd/lanes-inl.hpp"

#if TENON_HAS_VECTORS
HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Only AVX-512 looks bytes up across a whole vector.
inline constexpr std::int64_t shuffle_bytes = has_masks ? 64 : 16;

using ShuffleBytes = hn::FixedTag<Byte, shuffle_bytes>;
using ShuffleWords = hn::Repartition<std::int16_t, ShuffleBytes>;

/// The input bytes that a group of columns reaches, from its first column's first element.
struct Window {
  Window(const ShufflePattern& pattern, std::int32_t columns) {
    const std::int32_t across_parts = (pattern.parts - 1) * pattern.part_step;
    const std::int32_t across_columns = (columns - 1) * pattern.in_step;
    begin = std::min(across_parts, 0) + std::min(across_columns, 0);
    end = std::max(across_parts, 0) + std::max(across_columns, 0) + pattern.element_bytes;
  }

  std::int32_t begin;
  std::int32_t end;
};

/// For the output bytes 2i + `parity`: where each lies in the window, or -1 between two columns.
HWY_INLINE hn::Vec<ShuffleWords> window_positions(const ShufflePattern& pattern, int parity) {
  const ShuffleWords tag;
  const auto all = [&](std::int32_t value)
                       HWY_ATTR { return hn::Set(tag, static_cast<std::int16_t>(value)); };
  const auto byte = hn::Add(hn::ShiftLeft<1>(hn::Iota(tag, 0)), all(parity));
  // Exact for dividends and divisors up to 64.
  const auto column = hn::MulHigh(hn::ShiftLeft<3>(byte), all(8192 / pattern.out_step + 1));
  const auto within = hn::Sub(byte, hn::Mul(column, all(pattern.out_step)));
  const auto part = hn::ShiftRightSame(within, std::countr_zero(unsigned(pattern.element_bytes)));
  const auto position =
      hn::Add(hn::Add(hn::Mul(column, all(pattern.in_step)), hn::Mul(part, all(pattern.part_step))),
              hn::Sub(hn::And(within, all(pattern.element_bytes - 1)),
                      all(Window(pattern, pattern.columns_at_once).begin)));
  return hn::IfThenElse(hn::Lt(part, all(pattern.parts)), position, all(-1));
}

HWY_INLINE hn::Vec<ShuffleBytes> low_bytes(hn::Vec<ShuffleWords> even, hn::Vec<ShuffleWords> odd) {
  return hn::BitCast(ShuffleBytes(),
                     hn::OrAnd(hn::ShiftLeft<8>(odd), even, hn::Set(ShuffleWords(), 0xFF)));
}

#if HWY_TARGET == HWY_AVX3

/// Highway 1.0.3 has no lookup in two vectors, so this target uses intrinsics.
template <bool Bytewise>
class Shuffler {
 public:
  /// Which bytes one step may touch.
  struct Masks {
    __mmask64 low;
    __mmask64 high;
    __mmask64 out;
  };

  explicit HWY_INLINE Shuffler(const ShufflePattern& pattern)
      : pattern_(pattern), origin_(Window(pattern, pattern.columns_at_once).begin) {
    const auto even = window_positions(pattern, 0);
    const auto odd = window_positions(pattern, 1);
    const __m512i positions = low_bytes(even, odd).raw;
    elements_ = ~_mm512_movepi8_mask(positions);
    even_words_ = hn::ShiftRight<1>(even).raw;
    odd_words_ = hn::ShiftRight<1>(odd).raw;
    const auto own_word = hn::And(hn::Iota(ShuffleBytes(), 0), splat<Byte>(0x0E));
    halves_ = hn::OrAnd(own_word, hn::Vec<ShuffleBytes>{positions}, splat<Byte>(1)).raw;
  }

  HWY_INLINE Masks masks(std::int32_t columns) const {
    const auto below = [](std::int32_t count) -> std::uint64_t {
      return count <= 0 ? 0 : rules::low_bits(std::min(count, 64));
    };
    const Window window(pattern_, columns);
    const std::int32_t begin = window.begin - origin_;
    const std::int32_t end = window.end - origin_;
    return {below(end) & ~below(begin), below(end - 64) & ~below(begin - 64),
            elements_ & below(columns * pattern_.out_step)};
  }

  HWY_INLINE void move(const Byte* in, Byte* out, const Masks& masks) const {
    const __m512i low = _mm512_maskz_loadu_epi8(masks.low, in + origin_);
    const __m512i high =
        masks.high != 0 ? _mm512_maskz_loadu_epi8(masks.high, in + origin_ + 64) : low;
    __m512i result = _mm512_permutex2var_epi16(low, even_words_, high);
    if constexpr (Bytewise) {
      // Fetches the word that holds each byte, and then takes the right half of it.
      result = _mm512_mask_shuffle_epi8(_mm512_shuffle_epi8(result, halves_), 0xAAAAAAAAAAAAAAAA,
                                        _mm512_permutex2var_epi16(low, odd_words_, high), halves_);
    }
    _mm512_mask_storeu_epi8(out, masks.out, result);
  }

 private:
  ShufflePattern pattern_;
  std::int32_t origin_;
  __mmask64 elements_;
  __m512i even_words_;
  __m512i odd_words_;
  __m512i halves_;
};

template <bool Bytewise>
HWY_NOINLINE void shuffle_rows(const Byte* in, Byte* out, const TileOffsets& tile,
                               const ShufflePattern& pattern) {
  const Shuffler<Bytewise> shuffler(pattern);
  const auto [rows, columns, in_rows, in_columns, out_rows, rows_ahead, ahead, listed] = tile;
  const std::int64_t steps = (columns - 1) / pattern.columns_at_once;
  const std::int64_t in_step = pattern.columns_at_once * pattern.in_step;
  const std::int64_t out_step = pattern.columns_at_once * pattern.out_step;
  const bool pattern_has_gaps = pattern.out_step != pattern.parts * pattern.element_bytes;
  const auto whole = shuffler.masks(pattern.columns_at_once);
  const auto last =
      shuffler.masks(static_cast<std::int32_t>(columns - steps * pattern.columns_at_once));
  for (std::int64_t row = 0; row < rows; ++row) {
    const Byte* from = in + in_rows[row];
    Byte* to = out + out_rows[row];
    const std::int64_t later = tile.ahead_of(row);
    for (std::int64_t step = 0; step < steps; ++step, from += in_step, to += out_step) {
      if (later != 0) {
        __builtin_prefetch(from + later);
        if (pattern_has_gaps) __builtin_prefetch(to + bytes_ahead, 1);
      }
      shuffler.move(from, to, whole);
    }
    __builtin_prefetch(from + later);
    shuffler.move(from, to, last);
  }
}

inline void shuffle_tile(const Byte* in, Byte* out, const TileOffsets& tile,
                         const ShufflePattern& pattern) {
  (pattern.element_bytes == 1 ? shuffle_rows<true> : shuffle_rows<false>)(in, out, tile, pattern);
}

#else

/// Without masks, the output has no gaps, and a step may run over into the next one's bytes. Near
/// the ends of a row, where it would run past them, it goes byte by byte.
inline void shuffle_tile(const Byte* in, Byte* out, const TileOffsets& tile,
                         const ShufflePattern& given) {
  const ShuffleBytes tag;
  const ShufflePattern pattern = given;
  const auto [rows, columns, in_rows, in_columns, out_rows, rows_ahead, ahead, listed] = tile;
  const auto positions = low_bytes(window_positions(pattern, 0), window_positions(pattern, 1));
  const auto is_low = hn::Lt(positions, hn::Set(tag, 16));
  const auto in_low = hn::IfThenElse(is_low, positions, hn::Set(tag, 0x80));
  const auto in_high =
      hn::IfThenElse(is_low, hn::Set(tag, 0x80), hn::And(positions, hn::Set(tag, 15)));
  Byte sources[16];
  hn::StoreU(positions, tag, sources);
  const std::int32_t origin = Window(pattern, pattern.columns_at_once).begin;
  const std::int64_t row_end = Window(pattern, static_cast<std::int32_t>(columns)).end;
  const std::int64_t row_bytes = columns * pattern.out_step;
  const std::int64_t in_step = pattern.columns_at_once * pattern.in_step;
  const std::int64_t out_step = pattern.columns_at_once * pattern.out_step;
  for (std::int64_t row = 0; row < rows; ++row) {
    const Byte* const from = in + in_rows[row];
    Byte* const to = out + out_rows[row];
    for (std::int64_t read = origin, written = 0; written < row_bytes;
         read += in_step, written += out_step) {
      if (written + 16 <= row_bytes && read + 32 <= row_end) {
        hn::StoreU(hn::Or(hn::TableLookupBytesOr0(hn::LoadU(tag, from + read), in_low),
                          hn::TableLookupBytesOr0(hn::LoadU(tag, from + read + 16), in_high)),
                   tag, to + written);
      } else {
        for (std::int64_t i = 0; i < std::min(out_step, row_bytes - written); ++i) {
          to[written + i] = from[read + sources[i]];
        }
      }
    }
  }
}

#endif

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
