// layer_norm and rms_norm. An ordinary row is read twice: once for its moments, and once to write.
#if defined(TENON_CPU_NORMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_NORMS_INL
#undef TENON_CPU_NORMS_INL
#else
#define TENON_CPU_NORMS_INL
#endif

#include <cmath>

#include "simd/row_ops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The moments of `x * factor - pivot`. The pivot is near the mean, so the subtraction loses
/// nothing of the spread. The factor is a power of two, for squares that are out of range.
template <class Codec, bool SubtractsMean>
struct Moments {
  using T = typename Codec::Lane;

  /// Within this and its reciprocal, no square has overflowed and none that underflowed matters.
  static constexpr double min_variance = std::is_same_v<T, float> ? 0x1p-100 : 0x1p-900;

  template <bool Scales, bool IsWhole>
  HWY_INLINE Vec<T> shifted(Part<IsWhole> part) const {
    Vec<T> value = part.read(Codec(), in);
    if constexpr (Scales) value = hn::Mul(value, splat<T>(factor));
    return SubtractsMean ? hn::Sub(value, splat<T>(pivot)) : value;
  }

  /// The first pivot is the mean of one vector, or of a shorter row.
  template <bool Scales>
  HWY_INLINE void guess_pivot() {
    pivot = 0;
    if constexpr (!SubtractsMean) return;
    const Part<false> all{0, length};
    pivot = length < lanes<T> ? Sum<T>::of_lanes(all.padded(shifted<Scales>(all), splat<T>(0))) *
                                    static_cast<T>(share)
                              : Sum<T>::of_lanes(shifted<Scales>(Part<true>{0})) / lanes<T>;
  }

  template <bool Scales>
  HWY_INLINE void measure() {
    constexpr int chains = 4;
    BlockSum<T> sum;
    BlockSum<T> squares;
    for (int64_t first = 0; first < length; first += sum_block<T>) {
      Vec<T> sums[2][chains];
      TENON_EACH(i, chains) sums[0][i] = sums[1][i] = splat<T>(0);
      const auto add = [&](int i, auto part) TENON_INLINE {
        const Vec<T> value = part.padded(shifted<Scales>(part), splat<T>(0));
        if constexpr (SubtractsMean) sums[0][i] = hn::Add(sums[0][i], value);
        sums[1][i] = hn::MulAdd(value, value, sums[1][i]);
      };
      const auto total = [&](const Vec<T>* each) TENON_INLINE {
        if (length < lanes<T>) return Sum<T>::of_lanes(each[0]);
        return Sum<T>::of_lanes(hn::Add(hn::Add(each[0], each[1]), hn::Add(each[2], each[3])));
      };
      const int64_t end = std::min(first + sum_block<T>, length);
      int64_t at = first;
      for (; at + chains * lanes<T> <= end; at += chains * lanes<T>) {
        TENON_EACH(i, chains) add(i, Part<true>{at + i * lanes<T>});
      }
      for_each_part<T>(at, end, [&](auto part) TENON_INLINE { add(0, part); });
      if constexpr (SubtractsMean) sum.add(total(sums[0]));
      squares.add(total(sums[1]));
    }
    mean = SubtractsMean ? sum.value() * share : 0;
    variance = squares.value() * share - mean * mean;
  }

  /// The variance cancels badly if the pivot is more than a deviation from the mean.
  HWY_INLINE bool is_centred() const { return !SubtractsMean || mean * mean <= variance; }

  HWY_INLINE bool is_in_range() const {
    return variance + epsilon >= min_variance && variance + epsilon <= 1 / min_variance;
  }

  template <bool Scales, class Fetch>
  HWY_INLINE void write(const RowBlock& rows, Byte* out, Fetch fetch) const {
    const T reciprocal = 1 / std::sqrt(static_cast<T>(variance + epsilon));
    const Vec<T> scale = splat<T>(reciprocal);
    const Vec<T> offset = hn::Mul(splat<T>(mean), scale);
    for_each_part<T>(0, length, [&](auto part) TENON_INLINE {
      fetch(part);
      const Vec<T> value = shifted<Scales>(part);
      Vec<T> result = SubtractsMean ? hn::MulSub(value, scale, offset) : hn::Mul(value, scale);
      if (rows.weight != nullptr) result = hn::Mul(result, part.read(Plain<T>(), rows.weight));
      if (rows.bias != nullptr) result = hn::Add(result, part.read(Plain<T>(), rows.bias));
      part.write(Codec(), result, out, rows.stream);
    });
  }

  /// Measures again before it writes: scaled if need be, and around the float nearest to the mean.
  static HWY_NOINLINE void refine_and_write(Moments row, RowBlock rows, Byte* out) {
    for (int pass = 0; pass < 3; ++pass) {
      if (row.is_in_range() || row.factor != 1) {
        if (row.is_centred()) break;
        row.pivot = static_cast<T>(row.pivot + row.mean);
      } else if (!row.try_scaling()) {
        break;
      }
      row.measure<true>();
    }
    row.write<true>(rows, out, [](auto /*part*/) {});
  }

  /// Brings the largest value, or the root of epsilon, near to 1. False if it is not finite.
  HWY_INLINE bool try_scaling() {
    const double largest = std::max<double>(
        hn::GetLane(fold_terms<T>(Extreme<T>(true), 0, length,
                                  [&](auto part)
                                      TENON_INLINE { return hn::Abs(part.read(Codec(), in)); })),
        std::sqrt(epsilon));
    if (!std::isfinite(largest)) return false;
    constexpr int max_exponent = std::numeric_limits<T>::max_exponent - 2;
    factor = std::ldexp(T{1}, -std::clamp(std::ilogb(largest), -max_exponent, max_exponent));
    // An epsilon that vanished would leave a constant row with 0 / 0.
    if (epsilon > 0) epsilon = std::max(epsilon * factor * factor, min_variance);
    guess_pivot<true>();
    return true;
  }

  const Byte* in;
  int64_t length;
  double share;  ///< The reciprocal of the length.
  double epsilon;
  T factor = 1;
  T pivot = 0;
  double mean = 0;
  double variance = 0;
};

template <class Codec, bool SubtractsMean>
void norm_rows(const RowBlock& block) {
  const RowBlock rows = block;
  const double share = 1 / static_cast<double>(rows.length);
  for_each_long_or_short_row<Codec>(rows, [&](const Byte* in, Byte* out, auto fetch) TENON_INLINE {
    using Row = Moments<Codec, SubtractsMean>;
    Row row{in, rows.length, share, rows.epsilon};
    row.template guess_pivot<false>();
    row.template measure<false>();
    if (!row.is_in_range() || !row.is_centred()) return Row::refine_and_write(row, rows, out);
    row.template write<false>(rows, out, fetch);
  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
