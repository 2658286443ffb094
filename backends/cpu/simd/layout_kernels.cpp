// The kernels that move elements without changing them.
#include "simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/layout_kernels.cpp"
#include <hwy/foreach_target.h>

#include <bit>
#include <cstring>

#include "simd/lanes-inl.hpp"
#include "simd/rows-inl.hpp"
#include "simd/shuffle-inl.hpp"
#include "simd/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

template <int Bytes>
HWY_INLINE void move_exactly(const Byte* in, Byte* out) {
#if TENON_HAS_VECTORS
  if constexpr (Bytes > 16) {
    const hn::CappedTag<Byte, Bytes> tag;
    for (std::size_t at = 0; at < Bytes; at += hn::MaxLanes(tag))
      store(tag, load(tag, in + at), out + at);
    return;
  }
#endif
  std::memcpy(out, in, Bytes);
}

/// A `unit` that is not `Bytes` takes overlapping moves: two, or any number at the widest size.
template <int Bytes, bool Exact>
HWY_INLINE void move_unit(const Byte* in, Byte* out, int64_t unit) {
  move_exactly<Bytes>(in, out);
  if constexpr (!Exact) {
    for (int64_t at = Bytes; Bytes == cache_line && at < unit - Bytes; at += Bytes) {
      move_exactly<Bytes>(in + at, out + at);
    }
    move_exactly<Bytes>(in + unit - Bytes, out + unit - Bytes);
  }
}

template <int Bytes, bool Exact>
struct StepMover {
  static void run(const Byte* in, int64_t in_step, Byte* out, int64_t out_step, int64_t count,
                  int64_t unit) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      move_unit<Bytes, Exact>(in + i * in_step, out + i * out_step, unit);
    }
  }
};

template <int Bytes, bool Exact>
struct TileMover {
  static void run(const Byte* in, Byte* out, const TileOffsets& given, int64_t unit,
                  int64_t out_step) {
    const TileOffsets tile = given;
    const bool packs = Exact && Bytes <= 8 && out_step == Bytes && tile.columns >= 4;
    for (int64_t row = 0; row < tile.rows; ++row) {
      const Byte* const from = in + tile.in_rows[row];
      Byte* const to = out + tile.out_rows[row];
      if (packs) {
#pragma GCC unroll 2
        for (int64_t column = 0; column < tile.columns - 4; column += 4)
          move_four(from, tile.in_columns, to, column);
        move_four(from, tile.in_columns, to, tile.columns - 4);
        continue;
      }
#pragma GCC unroll 4
      for (int64_t column = 0; column < tile.columns; ++column) {
        move_unit<Bytes, Exact>(from + tile.in_columns[column], to + column * out_step, unit);
      }
    }
  }

  /// They are stored as one.
  static HWY_INLINE void move_four(const Byte* in, const int64_t* columns, Byte* out,
                                   int64_t first) {
    using Unit = hwy::UnsignedFromSize<std::min(Bytes, 8)>;
    Unit units[4];
    for (int i = 0; i < 4; ++i) std::memcpy(units + i, in + columns[first + i], sizeof(Unit));
    std::memcpy(out + first * Bytes, units, sizeof units);
  }
};

template <template <int, bool> class Mover, int Bytes = 1>
auto mover_for(int64_t unit) -> decltype(&Mover<1, true>::run) {
  if (unit == Bytes) return Mover<Bytes, true>::run;
  if constexpr (Bytes < cache_line) {
    if (unit >= 2 * Bytes) return mover_for<Mover, 2 * Bytes>(unit);
  } else if constexpr (TENON_HAS_VECTORS) {
    // The usual sizes of an attention head.
    if (unit == 2 * Bytes) return Mover<2 * Bytes, true>::run;
    if (unit == 4 * Bytes) return Mover<4 * Bytes, true>::run;
  }
  return Mover<Bytes, Bytes == 1>::run;
}

#if TENON_HAS_VECTORS

template <class T>
constexpr void add_size(LayoutKernels& kernels) {
  const int size = std::countr_zero(sizeof(T));
  kernels.gather_rows[0][size] = gather_rows<T, -1>;
  kernels.gather_rows[1][size] = gather_rows<T, 0>;
  kernels.gather_rows[2][size] = gather_rows<Byte, 1>;
  kernels.gather_rows[3][size] = gather_rows<T, 2>;
  kernels.gather_rows[4][size] = gather_rows<T, 3>;
  kernels.gather_rows[5][size] = gather_rows<T, 4>;
  kernels.interleave[size] = {interleave<T, 2>, interleave<T, 3>, interleave<T, 4>};
  kernels.deinterleave[size] = {deinterleave<T, 2>, deinterleave<T, 3>, deinterleave<T, 4>};
  kernels.transpose[size] = transpose_tile<T>;
}

#endif

constexpr LayoutKernels make_kernels() {
  LayoutKernels kernels;
  kernels.step_kernel = mover_for<StepMover>;
  kernels.gather_kernel = mover_for<TileMover>;
#if TENON_HAS_VECTORS
  kernels.vector_bytes = vector_bytes;
  kernels.has_masks = has_masks;
  kernels.shuffle = shuffle_tile;
  kernels.shuffle_bytes = shuffle_bytes;
  add_size<Byte>(kernels);
  add_size<std::uint16_t>(kernels);
  add_size<std::uint32_t>(kernels);
  add_size<std::uint64_t>(kernels);
#endif
  return kernels;
}

const LayoutKernels* target_layout_kernels() {
  static constexpr LayoutKernels kernels = make_kernels();
  return &kernels;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_EXPORT_KERNELS(layout_kernels)
#endif
