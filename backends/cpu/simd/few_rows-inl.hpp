// Products with the rows of the left side in the lanes. Included once for each target.
#if defined(TENON_CPU_FEW_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_FEW_ROWS_INL
#undef TENON_CPU_FEW_ROWS_INL
#else
#define TENON_CPU_FEW_ROWS_INL
#endif

#include "simd/multiply-inl.hpp"

#if TENON_HAS_VECTORS
HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline constexpr int broadcast_columns = has_32_registers ? 8 : 4;
inline constexpr int max_row_vectors = has_32_registers ? 3 : 2;
inline constexpr int64_t rows_in_vector = lanes<double>;

/// `Vectors` vectors of rows by `broadcast_columns` columns. Each step prefetches `ahead`, and
/// moves it by `ahead_step`.
template <class Codec, int Vectors>
HWY_NOINLINE void broadcast_weights(const FewRowsTile& tile, int64_t row, int64_t column,
                                    const Byte* ahead, int64_t ahead_step) {
  const Byte* right[broadcast_columns];
  Vec<float> sums[Vectors][broadcast_columns];
  TENON_EACH(c, broadcast_columns) {
    right[c] = tile.right + std::min(column + c, tile.columns - 1) * tile.right_stride;
    TENON_EACH(v, Vectors) sums[v][c] = splat<float>(0);
  }
  const Byte* left = tile.left + row * few_rows_step;
  const int64_t left_stride = tile.rows * few_rows_step;
  const int64_t end = tile.steps * few_rows_step;
  for (int64_t at = 0; at < end; at += few_rows_step, left += left_stride, ahead += ahead_step) {
    Vec<float> factors[Vectors];
    TENON_EACH(v, Vectors) factors[v] = load(Tag<float>(), left + v * vector_bytes);
    prefetch(ahead);
    TENON_EACH(c, broadcast_columns) {
      const Vec<float> weights = as<float>(splat<double>(element<double>(right[c] + at)));
      TENON_EACH(v, Vectors) sums[v][c] = multiply_add<Codec>(factors[v], weights, sums[v][c]);
    }
  }
  // Adding each row's two lanes makes room for two neighbouring columns.
  const auto total = [](Vec<float> x)
                         TENON_INLINE { return hn::Add(x, hn::Reverse2(Tag<float>(), x)); };
  HWY_ALIGN Byte pairs[Vectors][broadcast_columns / 2][vector_bytes];
  TENON_EACH(v, Vectors) {
    TENON_EACH(c, broadcast_columns / 2) {
      store(Tag<float>(), hn::OddEven(total(sums[v][2 * c + 1]), total(sums[v][2 * c])),
            pairs[v][c]);
    }
  }
  const int64_t stride = tile.sums_stride;
  Byte* out = tile.sums + row * stride + column * 4;
  for (const auto& vectors : pairs) {
    for (int64_t r = 0; r < rows_in_vector; ++r, out += stride) {
      TENON_EACH(c, broadcast_columns / 2) std::memcpy(out + c * 8, vectors[c] + r * 8, 8);
    }
  }
}

/// The passes over one group of columns prefetch the next group, in the order of its addresses.
template <class Codec>
void multiply_few_rows(const FewRowsTile& tile) {
  const int64_t vectors = tile.rows / rows_in_vector;
  const int64_t passes = (vectors + max_row_vectors - 1) / max_row_vectors;
  const int64_t ahead_step = (broadcast_columns * few_rows_step + passes - 1) / passes;
  for (int64_t column = 0; column < tile.columns; column += broadcast_columns) {
    const Byte* ahead = tile.right + (column + broadcast_columns) * tile.right_stride + bytes_ahead;
    for (int64_t done = 0, pass = passes; pass > 0; --pass, ahead += tile.steps * ahead_step) {
      const int64_t count = (vectors - done) / pass;
      const auto kernel = count == 1   ? broadcast_weights<Codec, 1>
                          : count == 2 ? broadcast_weights<Codec, 2>
                                       : broadcast_weights<Codec, max_row_vectors>;
      kernel(tile, done * rows_in_vector, column, ahead, ahead_step);
      done += count;
    }
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
