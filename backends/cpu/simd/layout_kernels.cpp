// The kernels that move elements without changing them.
#include "simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/layout_kernels.cpp"
#include <hwy/foreach_target.h>

#include <bit>
#include <cstring>

#include "simd/lanes-inl.hpp"
#include "simd/shuffle-inl.hpp"
#include "simd/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// ---- One piece at a time.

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
  static void run(const Byte* in, Byte* out, const TileOffsets& tile, int64_t unit,
                  int64_t out_step) {
    const auto [rows, columns, in_rows, in_columns, out_rows] = tile;
    for (int64_t row = 0; row < rows; ++row) {
      const Byte* const from = in + in_rows[row];
      Byte* const to = out + out_rows[row];
#pragma GCC unroll 4
      for (int64_t column = 0; column < columns; ++column) {
        move_unit<Bytes, Exact>(from + in_columns[column], to + column * out_step, unit);
      }
    }
  }
};

template <template <int, bool> class Mover, int Bytes = 1>
auto mover_for(int64_t unit) -> decltype(&Mover<1, true>::run) {
  if (unit == Bytes) return Mover<Bytes, true>::run;
  if constexpr (Bytes < cache_line) {
    if (unit >= 2 * Bytes) return mover_for<Mover, 2 * Bytes>(unit);
  }
  return Mover<Bytes, Bytes == 1>::run;
}

#if TENON_HAS_VECTORS

// ---- A vector at a time.

/// Highway reads interleaved lanes through a typed pointer, with unaligned loads.
template <class T, int Step>
HWY_INLINE Vec<T> load_every(const Byte* in) {
  const Tag<T> tag;
  if constexpr (Step == 1) {
    return load(tag, in);
  } else if constexpr (Step == 3) {
    Vec<T> planes[3];
    hn::LoadInterleaved3(tag, reinterpret_cast<const T*>(in), planes[0], planes[1], planes[2]);
    return planes[0];
  } else {
    return hn::ConcatEven(tag, load_every<T, Step / 2>(in + Step / 2 * vector_bytes),
                          load_every<T, Step / 2>(in));
  }
}

template <class T>
HWY_INLINE Vec<T> reverse(Vec<T> vector) {
  if constexpr (sizeof(T) > 1) {
    return hn::Reverse(Tag<T>(), vector);
  } else {
    const auto pairs = reverse<std::uint16_t>(as<std::uint16_t>(vector));
    return as<T>(hn::Or(hn::ShiftLeft<8>(pairs), hn::ShiftRight<8>(pairs)));
  }
}

template <class T, int Step>
struct Every {
  using Lane = T;
  static HWY_INLINE Vec<T> at(const Byte* in, int64_t i) {
    constexpr int64_t size = sizeof(T);
    if constexpr (Step < 0) {
      return reverse<T>(load(Tag<T>(), in - (i + lanes<T> - 1) * size));
    } else {
      return load_every<T, Step>(in + i * Step * size);
    }
  }
};

template <class T>
struct Repeated {
  using Lane = T;
  static HWY_INLINE Vec<T> at(T value, int64_t /*i*/) { return splat<T>(value); }
};

template <class T, int Step>
void gather_row(const Byte* in, Byte* out, int64_t bytes, bool stream) {
  if constexpr (Step == 0) {
    T value;
    std::memcpy(&value, in, sizeof value);
    write_vectors<Repeated<T>>(value, out, bytes, stream);
  } else {
    write_vectors<Every<T, Step>>(in, out, bytes, stream);
  }
}

template <class T, int Planes>
void interleave(const Byte* in, int64_t plane_step, Byte* out, int64_t count) {
  const Tag<T> tag;
  for (int64_t next = 0; next < count; next += lanes<T>) {
    const int64_t first = std::min(next, count - lanes<T>);
    Vec<T> planes[Planes];
    for (int i = 0; i < Planes; ++i)
      planes[i] = load(tag, in + i * plane_step + first * int64_t{sizeof(T)});
    T* const to = reinterpret_cast<T*>(out + first * Planes * sizeof(T));
    if constexpr (Planes == 2) hn::StoreInterleaved2(planes[0], planes[1], tag, to);
    if constexpr (Planes == 3) hn::StoreInterleaved3(planes[0], planes[1], planes[2], tag, to);
    if constexpr (Planes == 4) {
      hn::StoreInterleaved4(planes[0], planes[1], planes[2], planes[3], tag, to);
    }
  }
}

template <class T>
constexpr void add_size(LayoutKernels& kernels) {
  const int size = std::countr_zero(sizeof(T));
  kernels.gather_row[0][size] = gather_row<T, -1>;
  kernels.gather_row[1][size] = gather_row<T, 0>;
  kernels.gather_row[3][size] = gather_row<T, 2>;
  kernels.gather_row[4][size] = gather_row<T, 3>;
  kernels.gather_row[5][size] = gather_row<T, 4>;
  kernels.interleave[0][size] = interleave<T, 2>;
  kernels.interleave[1][size] = interleave<T, 3>;
  kernels.interleave[2][size] = interleave<T, 4>;
  kernels.transpose[size] = transpose_tile<T>;
}

#endif

constexpr LayoutKernels make_kernels() {
  LayoutKernels kernels;
  kernels.step_kernel = mover_for<StepMover>;
  kernels.gather_kernel = mover_for<TileMover>;
#if TENON_HAS_VECTORS
  kernels.vector_bytes = vector_bytes;
  kernels.copy = gather_row<Byte, 1>;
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
namespace tenon::cpu {

HWY_EXPORT(target_layout_kernels);

const LayoutKernels* layout_kernels(std::int64_t target) {
  return TENON_FOR_TARGET(target_layout_kernels, target)();
}

}  // namespace tenon::cpu
#endif
