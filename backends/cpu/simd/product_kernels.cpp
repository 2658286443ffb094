// Matrix products of tiles. Sums stay in registers, and the right side is decoded as it is read.
#include "simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/product_kernels.cpp"
#include <hwy/foreach_target.h>

#include "simd/epilogue-inl.hpp"
#include "simd/few_rows-inl.hpp"
#include "simd/multiply-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// `Rows` rows by `Vectors` parts, each of which is a sum of rows of the right side.
template <class Codec, int Rows, int Vectors, bool IsWhole>
HWY_INLINE void add_up_rows(const ProductTile& tile, int64_t row, const Byte* right,
                            Part<IsWhole> part) {
  using T = typename Codec::Lane;
  const auto codec = codec_for<Codec>(tile.right_dtype);
  const auto nth = [&](int64_t first, int i) {
    return Part<IsWhole>{first + i * lanes<T>, part.count};
  };
  Vec<T> sums[Rows][Vectors];
  const Byte* left[Rows];
  TENON_EACH(r, Rows) {
    left[r] = tile.left + (row + r) * tile.left_stride;
    TENON_EACH(v, Vectors) sums[r][v] = splat<T>(0);
  }
  constexpr bool has_pairs = std::is_same_v<Codec, Bf16Pairs>;
  const int64_t steps = has_pairs ? tile.depth / 2 : tile.depth;
  const int64_t stride = tile.right_stride;
  const int64_t ahead = tile.ahead;
  const int64_t left_stride = tile.left_stride;
  for (int64_t k = 0; k < steps; ++k, right += stride) {
    Vec<T> weights[Vectors];
    TENON_EACH(v, Vectors) {
      weights[v] = nth(0, v).read(codec, right);
      // With fewer rows the loads are the bottleneck, and a prefetch is one more.
      if (Rows >= 4 && v * lanes<T> * Codec::size % cache_line == 0) {
        __builtin_prefetch(right + v * lanes<T> * Codec::size + ahead);
      }
    }
    // The next rows of the left side, in turn. They may be in another core's cache.
    if constexpr (Rows == 6 && IsWhole)
      prefetch(left[0] + (Rows + (k & 7)) * left_stride + k * sizeof(T));
    TENON_EACH(r, Rows) {
      const Vec<T> factor = splat<T>(element<T>(left[r] + k * sizeof(T)));
      TENON_EACH(v, Vectors) sums[r][v] = multiply_add<Codec>(factor, weights[v], sums[r][v]);
    }
  }
  if constexpr (has_pairs) {
    TENON_EACH(r, Rows) {
      if (tile.depth % 2 == 0) break;
      const auto factor = as<T>(splat<uint32_t>(element<uint16_t>(left[r] + steps * sizeof(T))));
      TENON_EACH(v, Vectors)
      sums[r][v] = multiply_add<Codec>(factor, nth(0, v).read(codec, right), sums[r][v]);
    }
  }
  // Added last, so that a long product is summed in blocks and its error stays small.
  if (tile.start != nullptr) {
    TENON_EACH(r, Rows) {
      const Byte* const start = tile.start + (row + r) * tile.start_stride;
      TENON_EACH(v, Vectors)
      sums[r][v] = hn::Add(sums[r][v], nth(part.first, v).read(Plain<T>(), start));
    }
  }
  Byte* const out = tile.out + row * tile.out_stride;
  const int64_t out_stride = tile.out_stride;
  TENON_EACH(r, Rows) {
    TENON_EACH(v, Vectors) nth(part.first, v).write(Plain<T>(), sums[r][v], out + r * out_stride);
  }
}

template <class Codec, int Rows>
HWY_NOINLINE void strip_by_rows(const ProductTile& tile, int64_t row) {
  using T = typename Codec::Lane;
  constexpr int64_t panel = panel_vectors * lanes<T>;
  const Byte* right = tile.right;
  int64_t column = 0;
  for (; column + panel <= tile.columns; column += panel, right += tile.panel_stride) {
    add_up_rows<Codec, Rows, panel_vectors>(tile, row, right, Part<true>{column});
  }
  for (; column < tile.columns; column += lanes<T>, right += lanes<T> * Codec::size) {
    add_up_rows<Codec, Rows, 1>(tile, row, right,
                                Part<false>{column, std::min(tile.columns - column, lanes<T>)});
  }
}

template <class Codec>
void multiply_by_rows(const ProductTile& tile) {
  int64_t row = 0;
  // Decoding needs registers of its own.
  if constexpr (Codec::size >= 4) {
    for (; row + 6 <= tile.rows; row += 6) strip_by_rows<Codec, 6>(tile, row);
  }
  for (; row + 4 <= tile.rows; row += 4) strip_by_rows<Codec, 4>(tile, row);
  if (tile.rows - row == 3) strip_by_rows<Codec, 3>(tile, row);
  if (tile.rows - row == 2) strip_by_rows<Codec, 2>(tile, row);
  if (tile.rows - row == 1) strip_by_rows<Codec, 1>(tile, row);
}

constexpr int dot_columns = 4;

template <class Codec>
struct Columns {
  using T = typename Codec::Lane;
  static constexpr bool has_pairs = std::is_same_v<Codec, Bf16Pairs>;
  using Factor = std::conditional_t<has_pairs, uint16_t, T>;
  using Reader = std::conditional_t<has_pairs, Plain<uint16_t>, Codec>;

  /// Adds the products of one part of each column with that of each row of `left`.
  template <int Rows, bool IsWhole>
  HWY_INLINE void multiply(Part<IsWhole> part, const Byte* left, int64_t left_stride,
                           Vec<T> (&sums)[Rows][dot_columns]) const {
    Vec<T> factors[Rows];
    TENON_EACH(r, Rows) factors[r] = as<T>(part.read(Plain<Factor>(), left + r * left_stride));
    TENON_EACH(c, dot_columns) {
      const Vec<T> weights = as<T>(part.read(codec, starts[c]));
      __builtin_prefetch(starts[c] + part.first * Reader::size + ahead);
      TENON_EACH(r, Rows) sums[r][c] = multiply_add<Codec>(factors[r], weights, sums[r][c]);
    }
  }

  Reader codec;
  const Byte* const* starts;
  int64_t ahead;
};

/// The dot products of `Rows` rows with `column`, and with every `step`-th one after it.
template <class Codec, int Rows>
HWY_NOINLINE void dot_with_columns(const ProductTile& tile, int64_t row, int64_t column,
                                   int64_t step) {
  using T = typename Codec::Lane;
  const Byte* right[dot_columns];
  Vec<T> sums[Rows][dot_columns];
  TENON_EACH(c, dot_columns) {
    right[c] = tile.right + std::min(column + c * step, tile.columns - 1) * tile.right_stride;
    TENON_EACH(r, Rows) sums[r][c] = splat<T>(0);
  }
  using Read = Columns<Codec>;
  const Read columns_read{codec_for<typename Read::Reader>(tile.right_dtype), right, tile.ahead};
  const Byte* const left = tile.left + row * tile.left_stride;
  for_each_part<typename Read::Factor>(0, tile.depth,
                                       [&, stride = tile.left_stride](auto part) TENON_INLINE {
                                         columns_read.multiply(part, left, stride, sums);
                                       });
  TENON_EACH(r, Rows) {
    TENON_EACH(c, dot_columns) {
      if (column + c * step >= tile.columns) break;
      const int64_t at = (column + c * step) * static_cast<int64_t>(sizeof(T));
      T sum = hn::GetLane(hn::SumOfLanes(Tag<T>(), sums[r][c]));
      if (tile.start != nullptr) sum += element<T>(tile.start + (row + r) * tile.start_stride + at);
      std::memcpy(tile.out + (row + r) * tile.out_stride + at, &sum, sizeof sum);
    }
  }
}

/// Memory is a quarter faster for a few long sequential streams than for neighbouring columns that
/// are read side by side. So each of a call's columns comes from its own part of the tile.
template <class Codec>
void multiply_by_columns(const ProductTile& tile) {
  const int64_t step = (tile.columns + dot_columns - 1) / dot_columns;
  for (int64_t column = 0; column < step; ++column) {
    int64_t row = 0;
    if constexpr (has_32_registers) {
      for (; row + 4 <= tile.rows; row += 4) dot_with_columns<Codec, 4>(tile, row, column, step);
    }
    for (; row + 2 <= tile.rows; row += 2) dot_with_columns<Codec, 2>(tile, row, column, step);
    if (row < tile.rows) dot_with_columns<Codec, 1>(tile, row, column, step);
  }
}

template <class Codec>
constexpr void add(ProductKernels& kernels, DType dtype) {
  kernels.by_rows[slot(dtype)] = multiply_by_rows<Codec>;
  kernels.by_columns[slot(dtype)] = multiply_by_columns<Codec>;
}

ProductKernels make_kernels() {
  ProductKernels kernels;
  kernels.panel_columns = {panel_vectors * lanes<float>, panel_vectors * lanes<double>};
  add<Plain<float>>(kernels, DType::f32);
  add<Plain<double>>(kernels, DType::f64);
  kernels.finish = finish_sums;
#if TENON_HAS_VECTORS
  kernels.few_rows[slot(DType::f32)] = multiply_few_rows<Plain<float>>;
  add<Half<DType::f16>>(kernels, DType::f16);
  add<Half<DType::bf16>>(kernels, DType::bf16);
  for (const DType dtype : float8_dtypes) add<Float8>(kernels, dtype);
#endif
#if HWY_TARGET == HWY_AVX3
  if (multiplies_pairs()) {
    kernels.few_rows[slot(DType::bf16)] = multiply_few_rows<Bf16Pairs>;
    kernels.pairs_by_rows = multiply_by_rows<Bf16Pairs>;
    kernels.pairs_by_columns = multiply_by_columns<Bf16Pairs>;
  }
#endif
  return kernels;
}

const ProductKernels* target_product_kernels() {
  static const ProductKernels kernels = make_kernels();
  return &kernels;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_EXPORT_KERNELS(product_kernels)
#endif
