// Softmax and running sums. A row is read more than once, but from memory only once.
#if defined(TENON_CPU_ROW_OPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_ROW_OPS_INL
#undef TENON_CPU_ROW_OPS_INL
#else
#define TENON_CPU_ROW_OPS_INL
#endif

#include <cmath>
#include <utility>

#include "simd/fold-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// A row is summed in blocks of this length, so that the error does not grow with the row.
template <class T>
inline constexpr int64_t sum_block = 256 * lanes<T>;

/// Adds up the sums of blocks in f64. For blocks of f64, it keeps the rounding errors too.
template <class T>
class BlockSum {
 public:
  HWY_INLINE void add(double block) {
    const double before = std::exchange(sum_, sum_ + block);
    if constexpr (std::is_same_v<T, double>) {
      const double added = sum_ - before;
      if (std::isfinite(added)) error_ += (before - (sum_ - added)) + (block - added);
    }
  }
  HWY_INLINE double value() const { return std::is_same_v<T, double> ? sum_ + error_ : sum_; }

 private:
  double sum_ = 0;
  double error_ = 0;
};

template <class T, class Term>
HWY_INLINE double sum_of(int64_t length, Term term) {
  BlockSum<T> sum;
  for (int64_t first = 0; first < length; first += sum_block<T>) {
    sum.add(
        hn::GetLane(fold_terms<T>(Sum<T>(), first, std::min(first + sum_block<T>, length), term)));
  }
  return sum.value();
}

/// Calls `body(in, out, fetch)`. Its second pass gives each part to `fetch`, which asks for that
/// part of the next row, so that the memory does not idle.
template <class Codec, class Body>
HWY_INLINE void for_each_row(const RowBlock& rows, Body body) {
  for (int64_t row = 0; row < rows.count; ++row) {
    const Byte* const in = rows.in + row * rows.stride;
    const Byte* const next = row + 1 < rows.count ? in + rows.stride : in;
    body(in, rows.out + row * rows.length * Codec::size,
         [&](auto part) TENON_INLINE { prefetch_soon(next + part.first * Codec::size, 1); });
  }
}

/// The same, but `body` is compiled a second time for rows of f32 that are shorter than a vector.
/// The compiler then drops its loops.
template <class Codec, class Body>
HWY_INLINE void for_each_long_or_short_row(const RowBlock& rows, Body body) {
  if constexpr (std::is_same_v<Codec, Plain<float>>) {
    if (rows.length > 0 && rows.length < lanes<float>) return for_each_row<Codec>(rows, body);
  }
  for_each_row<Codec>(rows, body);
}

template <class Codec, class T = typename Codec::Lane>
HWY_INLINE Vec<T> greatest_in(const Byte* in, int64_t length) {
  return fold_terms<T>(Extreme<T>(true), 0, length,
                       [&](auto part) TENON_INLINE { return part.read(Codec(), in); });
}

template <class Codec>
void softmax_rows(const RowBlock& block) {
  using T = typename Codec::Lane;
  const RowBlock rows = block;
  for_each_long_or_short_row<Codec>(rows, [&](const Byte* in, Byte* out, auto fetch) TENON_INLINE {
    const Vec<T> top = greatest_in<Codec>(in, rows.length);
    const double sum = sum_of<T>(rows.length, [&](auto part) TENON_INLINE {
      fetch(part);
      const Vec<T> power = exp_of(hn::Sub(part.read(Codec(), in), top));
      Part<true>{part.first}.write(Plain<T>(), power, rows.scratch);
      return power;
    });
    const Vec<T> scale = splat<T>(1 / sum);
    for_each_part<T>(0, rows.length, [&](auto part) TENON_INLINE {
      const Vec<T> power = Part<true>{part.first}.read(Plain<T>(), rows.scratch);
      part.write(Codec(), hn::Mul(power, scale), out, rows.stream);
    });
  });
}

template <class Codec>
void log_softmax_rows(const RowBlock& block) {
  using T = typename Codec::Lane;
  const RowBlock rows = block;
  for_each_row<Codec>(rows, [&](const Byte* in, Byte* out, auto fetch) TENON_INLINE {
    const Vec<T> top = greatest_in<Codec>(in, rows.length);
    const auto shifted = [&](auto part)
                             TENON_INLINE { return hn::Sub(part.read(Codec(), in), top); };
    // The greatest values are counted apart, so that their 1 does not absorb small terms.
    Vec<T> ties = splat<T>(0);
    const double rest = sum_of<T>(rows.length, [&](auto part) TENON_INLINE {
      fetch(part);
      const Vec<T> distance = shifted(part);
      const auto is_top = hn::Eq(distance, splat<T>(0));
      ties = hn::Add(ties, part.padded(hn::IfThenElseZero(is_top, splat<T>(1)), splat<T>(0)));
      return hn::IfThenZeroElse(is_top, exp_of(distance));
    });
    const Vec<T> log_sum =
        splat<T>(std::log1p(static_cast<T>(rest + (Sum<T>::of_lanes(ties) - 1))));
    for_each_part<T>(0, rows.length, [&](auto part) TENON_INLINE {
      part.write(Codec(), hn::Sub(shifted(part), log_sum), out, rows.stream);
    });
  });
}

/// Lane `i` gets the sum of the lanes up to `i`.
template <class T, int64_t Distance = 1>
HWY_INLINE Vec<T> running_sum(Vec<T> values) {
  if constexpr (Distance >= lanes<T>) {
    return values;
  } else {
    using Index = hwy::MakeSigned<T>;
    const auto from = hn::Max(hn::Iota(Tag<Index>(), -Distance), splat<Index>(0));
    const Vec<T> earlier = hn::TableLookupLanes(values, hn::IndicesFromVec(Tag<T>(), from));
    return running_sum<T, 2 * Distance>(
        hn::Add(values, hn::IfThenZeroElse(hn::FirstN(Tag<T>(), Distance), earlier)));
  }
}

template <class Codec>
void scan_rows(const RowBlock& block) {
  using T = typename Codec::Lane;
  const RowBlock rows = block;
  const auto last_lane = hn::IndicesFromVec(Tag<T>(), splat<hwy::MakeSigned<T>>(lanes<T> - 1));
  for_each_row<Codec>(rows, [&](const Byte* in, Byte* out, auto /*fetch*/) TENON_INLINE {
    std::conditional_t<std::is_integral_v<T>, uint64_t, double> before = 0;
    for (int64_t first = 0; first < rows.length; first += sum_block<T>) {
      const Vec<T> base = splat<T>(before);
      Vec<T> carried = splat<T>(0);
      const int64_t end = std::min(first + sum_block<T>, rows.length);
      for_each_part<T>(first, end, [&](auto part) TENON_INLINE {
        const Vec<T> sums = running_sum<T>(part.read(Codec(), in));
        part.write(Codec(), hn::Add(base, hn::Add(carried, sums)), out, rows.stream);
        carried = hn::Add(carried, hn::TableLookupLanes(sums, last_lane));
      });
      before += hn::GetLane(carried);
    }
  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
