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

/// Each row has `Step / 4` lanes in each of so many vectors. Lane `i` gets their sum in vector `i`.
template <int Step>
HWY_INLINE Vec<float> sums_of_rows(const Vec<float>* x) {
  const Tag<float> tag;
  const auto pair_sums = [&](Vec<float> each)
                             TENON_INLINE { return hn::Add(each, hn::Reverse2(tag, each)); };
  const auto zip_and_add = [&](Vec<float> a, Vec<float> b) TENON_INLINE {
    return hn::Add(hn::InterleaveLower(tag, a, b), hn::InterleaveUpper(tag, a, b));
  };
  if constexpr (Step == 8) {
    return hn::OddEven(pair_sums(x[1]), pair_sums(x[0]));
  } else {
    return zip_and_add(zip_and_add(x[0], x[2]), zip_and_add(x[1], x[3]));
  }
}

/// Weights past the first `kept_bytes` count as 0. A factor of 0 would not hide an infinite one.
template <class Codec, int Step, int Vectors>
HWY_INLINE void add_step(const Byte* left, const Byte* const* right, int64_t at, int64_t kept_bytes,
                         Vec<float> (&sums)[Vectors][broadcast_columns]) {
  const Tag<Byte> bytes;
  const auto is_kept =
      hn::Lt(hn::And(hn::Iota(bytes, 0), splat<Byte>(Step - 1)), splat<Byte>(kept_bytes));
  Vec<float> factors[Vectors];
  TENON_EACH(v, Vectors) factors[v] = load(Tag<float>(), left + v * vector_bytes);
  TENON_EACH(c, broadcast_columns) {
    Vec<Byte> weights = Step == 16 ? hn::LoadDup128(bytes, right[c] + at)
                                   : as<Byte>(splat<double>(element<double>(right[c] + at)));
    if (kept_bytes != Step) weights = hn::IfThenElseZero(is_kept, weights);
    TENON_EACH(v, Vectors)
    sums[v][c] = multiply_add<Codec>(factors[v], as<float>(weights), sums[v][c]);
  }
}

/// `Vectors` vectors of rows by `broadcast_columns` columns. Each step prefetches `ahead`, and
/// moves it by `ahead_step`.
template <class Codec, int Step, int Vectors>
HWY_NOINLINE void broadcast_weights(const FewRowsTile& tile, int64_t row, int64_t column,
                                    const Byte* ahead, int64_t ahead_step) {
  const Byte* right[broadcast_columns];
  Vec<float> sums[Vectors][broadcast_columns];
  TENON_EACH(c, broadcast_columns) {
    right[c] = tile.right + std::min(column + c, tile.columns - 1) * tile.right_stride;
    TENON_EACH(v, Vectors) sums[v][c] = splat<float>(0);
  }
  const Byte* left = tile.left + row * Step;
  const int64_t left_stride = tile.rows * Step;
  const auto step = [&](int64_t at, int64_t kept_bytes) TENON_INLINE {
    for (int line = 0; line < Step / 8; ++line) prefetch(ahead + line * cache_line);
    add_step<Codec, Step>(left, right, at, kept_bytes, sums);
    left += left_stride;
    ahead += ahead_step;
  };
  step(0, tile.first_step_bytes);
  const int64_t end = tile.first_step_bytes + (tile.steps - 1) * Step;
  for (int64_t at = tile.first_step_bytes; at < end; at += Step) step(at, Step);
  constexpr int groups = broadcast_columns * 4 / Step;
  HWY_ALIGN Byte totals[Vectors][groups][vector_bytes];
  TENON_EACH(v, Vectors) {
    TENON_EACH(c, groups)
    store(Tag<float>(), sums_of_rows<Step>(sums[v] + c * Step / 4), totals[v][c]);
  }
  const int64_t stride = tile.sums_stride;
  Byte* out = tile.sums + row * stride + column * 4;
  for (const auto& vectors : totals) {
    for (int64_t r = 0; r < vector_bytes / Step; ++r, out += stride) {
      TENON_EACH(c, groups) std::memcpy(out + c * Step, vectors[c] + r * Step, Step);
    }
  }
}

/// The passes over one group of columns prefetch the next group, in the order of its addresses.
template <class Codec>
void multiply_few_rows(const FewRowsTile& tile) {
  const int64_t vectors = tile.rows * tile.step_bytes / vector_bytes;
  const int64_t passes = (vectors + max_row_vectors - 1) / max_row_vectors;
  const int64_t ahead_step = (broadcast_columns * tile.step_bytes + passes - 1) / passes;
  for (int64_t column = 0; column < tile.columns; column += broadcast_columns) {
    const Byte* ahead = tile.right + (column + broadcast_columns) * tile.right_stride + bytes_ahead;
    for (int64_t done = 0, pass = passes; pass > 0; --pass, ahead += tile.steps * ahead_step) {
      const int64_t count = (vectors - done) / pass;
      const auto kernel = tile.step_bytes == 16 ? broadcast_weights<Codec, 16, 2>
                          : count == 1          ? broadcast_weights<Codec, 8, 1>
                          : count == 2          ? broadcast_weights<Codec, 8, 2>
                                                : broadcast_weights<Codec, 8, max_row_vectors>;
      kernel(tile, done * lanes<double>, column, ahead, ahead_step);
      done += count;
    }
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
