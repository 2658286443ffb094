// Transposition in registers. Included once for each target.
#if defined(TENON_CPU_TRANSPOSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_TRANSPOSE_INL
#undef TENON_CPU_TRANSPOSE_INL
#else
#define TENON_CPU_TRANSPOSE_INL
#endif

#include <algorithm>

#include "simd/lanes-inl.hpp"

#if TENON_HAS_VECTORS
HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Transposes the square that each 16-byte block of the vectors forms.
template <class D, int Count>
HWY_INLINE void transpose_within_blocks(D tag, hn::Vec<D> (&vectors)[Count]) {
#pragma GCC unroll 4
  for (int round = 1; round < Count; round *= 2) {
    hn::Vec<D> zipped[Count];
#pragma GCC unroll 8
    for (int i = 0; i < Count / 2; ++i) {
      zipped[2 * i] = hn::InterleaveLower(tag, vectors[i], vectors[i + Count / 2]);
      zipped[2 * i + 1] = hn::InterleaveUpper(tag, vectors[i], vectors[i + Count / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i) vectors[i] = zipped[i];
  }
}

/// Transposes the square of 16-byte blocks.
template <class D, int Count>
HWY_INLINE void transpose_blocks([[maybe_unused]] D tag, hn::Vec<D> (&vectors)[Count]) {
  if constexpr (Count == 2) {
    const auto lower = hn::ConcatLowerLower(tag, vectors[1], vectors[0]);
    vectors[1] = hn::ConcatUpperUpper(tag, vectors[1], vectors[0]);
    vectors[0] = lower;
  }
#if HWY_TARGET == HWY_AVX3
  // Twice the even and the odd blocks of each pair, for which Highway 1.0.3 has no operation.
  for (int round = 0; round < 2; ++round) {
    const hn::Vec<D> old[4] = {vectors[0], vectors[1], vectors[2], vectors[3]};
    for (int i = 0; i < 2; ++i) {
      vectors[i].raw = _mm512_maskz_shuffle_i64x2(0xFF, old[2 * i].raw, old[2 * i + 1].raw, 0x88);
      vectors[i + 2].raw =
          _mm512_maskz_shuffle_i64x2(0xFF, old[2 * i].raw, old[2 * i + 1].raw, 0xDD);
    }
  }
#endif
}

/// A square of `Bytes` each way. Whole vectors are read and written, so with 64-byte ones no cache
/// line is needed twice, however the rows collide in the cache.
template <class T, int Bytes>
HWY_NOINLINE void transpose_square(const Byte* in, const std::int64_t* in_columns, Byte* out,
                                   const std::int64_t* out_rows) {
  using D = hn::FixedTag<T, Bytes / sizeof(T)>;
  constexpr int per_block = 16 / sizeof(T);
  constexpr int blocks = Bytes / 16;
  hn::Vec<D> groups[blocks][per_block];
#pragma GCC unroll 4
  for (int group = 0; group < blocks; ++group) {
#pragma GCC unroll 16
    for (int i = 0; i < per_block; ++i) {
      groups[group][i] = load(D(), in + in_columns[group * per_block + i]);
    }
    transpose_within_blocks(D(), groups[group]);
  }
#pragma GCC unroll 4
  for (int i = 0; i < per_block; ++i) {
    hn::Vec<D> rows[blocks];
#pragma GCC unroll 4
    for (int group = 0; group < blocks; ++group) rows[group] = groups[group][i];
    transpose_blocks(D(), rows);
#pragma GCC unroll 4
    for (int block = 0; block < blocks; ++block) {
      store(D(), rows[block], out + out_rows[block * per_block + i]);
    }
  }
}

/// The first `count` bytes of a block: all 16, unless `has_masks`.
class BlockPart {
 public:
  using Block = hn::FixedTag<Byte, 16>;

  explicit HWY_INLINE BlockPart(std::int64_t count)
      : mask_(hn::FirstN(Block(), std::min<std::int64_t>(count, 16))), is_partial_(count < 16) {}

  /// Block `i` of the result comes from `in + offsets[i * step]`.
  template <class D>
  HWY_INLINE hn::Vec<D> gather(D tag, const Byte* in, const std::int64_t* offsets, int step) const {
    if constexpr (hn::MaxLanes(D()) > 16) {
      const hn::Half<D> half;
      const std::int64_t* const upper = offsets + step * (hn::MaxLanes(half) / 16);
      return hn::Combine(tag, gather(half, in, upper, step), gather(half, in, offsets, step));
    } else if (has_masks && is_partial_) {
      return hn::MaskedLoad(mask_, tag, in + *offsets);
    } else {
      return hn::LoadU(tag, in + *offsets);
    }
  }

  template <class D>
  HWY_INLINE void scatter(D tag, hn::Vec<D> blocks, Byte* out, const std::int64_t* offsets,
                          int step) const {
    if constexpr (hn::MaxLanes(D()) > 16) {
      const hn::Half<D> half;
      scatter(half, hn::LowerHalf(half, blocks), out, offsets, step);
      scatter(half, hn::UpperHalf(half, blocks), out, offsets + step * (hn::MaxLanes(half) / 16),
              step);
    } else if (has_masks && is_partial_) {
      hn::BlendedStore(blocks, mask_, tag, out + *offsets);
    } else {
      hn::StoreU(blocks, tag, out + *offsets);
    }
  }

 private:
  hn::Mask<Block> mask_;
  bool is_partial_;
};

/// For few rows: takes 16 bytes of each column, and writes whole vectors.
template <class T, int Bytes>
HWY_NOINLINE void transpose_flat_tile(const Byte* in, Byte* out, const TileOffsets& tile) {
  using D = hn::FixedTag<T, Bytes / sizeof(T)>;
  constexpr std::int64_t per_block = 16 / sizeof(T);
  constexpr std::int64_t side = Bytes / sizeof(T);
  const auto [rows, columns, in_rows, in_columns, out_rows, rows_ahead, ahead, listed] = tile;
  const BlockPart part(rows * sizeof(T));
  for (std::int64_t column = 0; column < columns; column = next_piece(column, side, columns)) {
    for (std::int64_t i = 0; ahead != 0 && i < side; i += 2)
      __builtin_prefetch(in + in_columns[column + i] + ahead);
    for (std::int64_t row = 0; row < rows; row = next_piece(row, per_block, rows)) {
      hn::Vec<D> vectors[per_block];
#pragma GCC unroll 16
      for (int i = 0; i < per_block; ++i) {
        vectors[i] = hn::BitCast(D(), part.gather(hn::FixedTag<Byte, Bytes>(), in + row * sizeof(T),
                                                  in_columns + column + i, per_block));
      }
      transpose_within_blocks(D(), vectors);
#pragma GCC unroll 16
      for (int i = 0; i < per_block; ++i) {
        if (i < rows) store(D(), vectors[i], out + column * sizeof(T) + out_rows[row + i]);
      }
    }
  }
}

/// For few columns: reads whole vectors, and writes 16 bytes of each row.
template <class T, int Bytes>
HWY_NOINLINE void transpose_narrow_tile(const Byte* in, Byte* out, const TileOffsets& tile) {
  using D = hn::FixedTag<T, Bytes / sizeof(T)>;
  const hn::FixedTag<Byte, Bytes> bytes;
  constexpr std::int64_t per_block = 16 / sizeof(T);
  constexpr std::int64_t side = Bytes / sizeof(T);
  const auto [rows, columns, in_rows, in_columns, out_rows, rows_ahead, ahead, listed] = tile;
  const BlockPart part(columns * sizeof(T));
  for (std::int64_t row = 0; row < rows; row = next_piece(row, side, rows)) {
    for (std::int64_t column = 0; column < columns;
         column = next_piece(column, per_block, columns)) {
      hn::Vec<D> vectors[per_block];
#pragma GCC unroll 16
      for (int i = 0; i < per_block; ++i) {
        vectors[i] =
            load(D(), in + row * sizeof(T) + in_columns[std::min(column + i, columns - 1)]);
      }
      transpose_within_blocks(D(), vectors);
#pragma GCC unroll 16
      for (int i = 0; i < per_block; ++i) {
        part.scatter(bytes, hn::BitCast(bytes, vectors[i]), out + column * sizeof(T),
                     out_rows + row + i, per_block);
      }
    }
  }
}

template <class T>
void transpose_tile(const Byte* in, Byte* out, const TileOffsets& tile, std::int64_t /*unit*/,
                    std::int64_t /*out_step*/) {
  constexpr std::int64_t side = lanes<T>;
  constexpr std::int64_t per_block = 16 / sizeof(T);
  const auto [rows, columns, in_rows, in_columns, out_rows, rows_ahead, ahead, listed] = tile;
  if (rows < side && columns >= side) return transpose_flat_tile<T, vector_bytes>(in, out, tile);
  if (rows >= side && columns < side) return transpose_narrow_tile<T, vector_bytes>(in, out, tile);
  if (rows < side) {
    return columns >= per_block ? transpose_flat_tile<T, 16>(in, out, tile)
                                : transpose_narrow_tile<T, 16>(in, out, tile);
  }
  for (std::int64_t row = 0; row < rows; row = next_piece(row, side, rows)) {
    for (std::int64_t column = 0; column < columns; column = next_piece(column, side, columns)) {
      transpose_square<T, vector_bytes>(in + row * sizeof(T), in_columns + column,
                                        out + column * sizeof(T), out_rows + row);
    }
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
