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
  if constexpr (Count > 1) {
#pragma GCC unroll 2
    for (int i = 0; i < Count / 2; ++i) {
      const auto lower = hn::ConcatLowerLower(tag, vectors[i + Count / 2], vectors[i]);
      vectors[i + Count / 2] = hn::ConcatUpperUpper(tag, vectors[i + Count / 2], vectors[i]);
      vectors[i] = lower;
    }
  }
  if constexpr (Count == 4) {
#pragma GCC unroll 2
    for (int i = 0; i < Count; i += 2) {
      const auto crossed = hn::SwapAdjacentBlocks(hn::OddEvenBlocks(vectors[i], vectors[i + 1]));
      vectors[i] = hn::OddEvenBlocks(crossed, vectors[i]);
      vectors[i + 1] = hn::OddEvenBlocks(vectors[i + 1], crossed);
    }
  }
}

/// A square of `Bytes` each way. Whole vectors are read and written, so with 64-byte ones no cache
/// line is needed twice, however the rows collide in the cache.
template <class T, int Bytes>
HWY_INLINE void transpose_square(const Byte* in, const std::int64_t* in_columns, Byte* out,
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

/// Uses the widest square that fits. The last square each way steps back to end at the edge.
template <class T, int Bytes = vector_bytes>
void transpose_tile(const Byte* in, Byte* out, const TileOffsets& tile, std::int64_t unit,
                    std::int64_t out_step) {
  constexpr std::int64_t side = Bytes / sizeof(T);
  const auto [rows, columns, in_rows, in_columns, out_rows] = tile;
  if constexpr (Bytes > 16) {
    if (std::min(rows, columns) < side) {
      return transpose_tile<T, Bytes / 2>(in, out, tile, unit, out_step);
    }
  }
  for (std::int64_t next_row = 0; next_row < rows; next_row += side) {
    const std::int64_t row = std::min(next_row, rows - side);
    for (std::int64_t next_column = 0; next_column < columns; next_column += side) {
      const std::int64_t column = std::min(next_column, columns - side);
      transpose_square<T, Bytes>(in + row * sizeof(T), in_columns + column,
                                 out + column * sizeof(T), out_rows + row);
    }
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
