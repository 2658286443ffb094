// Sums, products and extremes of vectors. A minimum is the maximum of the values with their order
// reversed.
#if defined(TENON_CPU_FOLD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_FOLD_INL
#undef TENON_CPU_FOLD_INL
#else
#define TENON_CPU_FOLD_INL
#endif

#include <limits>

#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

template <class T>
struct Sum {
  static HWY_INLINE T of_lanes(Vec<T> value) { return hn::GetLane(Sum().join_lanes(value)); }

  HWY_INLINE Vec<T> start() const { return splat<T>(0); }
  HWY_INLINE Vec<T> orient(Vec<T> value) const { return value; }
  HWY_INLINE Vec<T> join(Vec<T> a, Vec<T> b) const { return hn::Add(a, b); }
  HWY_INLINE Vec<T> join_lanes(Vec<T> value) const {
    if constexpr (std::is_floating_point_v<T>) {
      return hn::SumOfLanes(Tag<T>(), value);
    } else {
      // With AVX-512, GCC adds the last two lanes as signed numbers, which must not overflow.
      using Bits = std::make_unsigned_t<T>;
      HWY_ALIGN Bits each[lanes<T>];
      hn::Store(as<Bits>(value), Tag<Bits>(), each);
      for (int64_t i = 1; i < lanes<T>; ++i) each[0] += each[i];
      return as<T>(hn::Set(Tag<Bits>(), each[0]));
    }
  }
};

template <class T>
struct Product {
  HWY_INLINE Vec<T> start() const { return splat<T>(1); }
  HWY_INLINE Vec<T> orient(Vec<T> value) const { return value; }
  HWY_INLINE Vec<T> join(Vec<T> a, Vec<T> b) const { return product_of(a, b); }
  HWY_INLINE Vec<T> join_lanes(Vec<T> value) const {
    using Wrapping = std::conditional_t<std::is_integral_v<T>, hwy::MakeUnsigned<T>, T>;
    HWY_ALIGN Wrapping each[lanes<T>];
    hn::Store(as<Wrapping>(value), Tag<Wrapping>(), each);
    for (int64_t half = lanes<T> / 2; half > 0; half /= 2) {
      for (int64_t i = 0; i < half; ++i) each[i] *= each[half + i];
    }
    return as<T>(hn::Set(Tag<Wrapping>(), each[0]));
  }
};

template <class T>
struct Extreme {
  using Limits = std::numeric_limits<T>;

  HWY_INLINE explicit Extreme(bool largest)
      : flip(splat<T>(largest              ? 0
                      : Limits::is_integer ? -1
                                           : -0.0)) {}

  HWY_INLINE Vec<T> start() const {
    return splat<T>(Limits::is_integer ? Limits::lowest() : -Limits::infinity());
  }
  HWY_INLINE Vec<T> orient(Vec<T> value) const { return hn::Xor(value, flip); }
  /// In this order the test for NaN does not wait for the running result.
  HWY_INLINE Vec<T> join(Vec<T> a, Vec<T> b) const { return greater_of(b, a); }
  HWY_INLINE Vec<T> join_lanes(Vec<T> value) const {
    if (!hn::AllFalse(Tag<T>(), is_nan(value))) return splat<T>(Limits::quiet_NaN());
    return hn::MaxOfLanes(Tag<T>(), value);
  }

  Vec<T> flip;
};

/// Joins four chains, `term(part)` for the elements from `first` on, and then the lanes.
template <class T, class Fold, class Term>
HWY_INLINE Vec<T> fold_rest(const Fold& fold, const Vec<T> (&partial)[4], int64_t first,
                            int64_t end, Term term) {
  Vec<T> all = fold.join(fold.join(partial[0], partial[1]), fold.join(partial[2], partial[3]));
  for_each_part<T>(first, end, [&](auto part) TENON_INLINE {
    all = fold.join(all, part.padded(fold.orient(term(part)), fold.start()));
  });
  return fold.join_lanes(all);
}

/// Folds `term(part)` over `length` elements, into every lane. The result is still oriented.
template <class T, class Fold, class Term>
HWY_INLINE Vec<T> fold_terms(const Fold& fold, int64_t first, int64_t end, Term term) {
  constexpr int chains = 4;
  Vec<T> partial[chains];
  TENON_EACH(i, chains) partial[i] = fold.start();
  for (; first + chains * lanes<T> <= end; first += chains * lanes<T>) {
    TENON_EACH(i, chains) {
      partial[i] = fold.join(partial[i], fold.orient(term(Part<true>{first + i * lanes<T>})));
    }
  }
  return fold_rest<T>(fold, partial, first, end, term);
}

/// The first position at which `matches(values)` holds, or else `count` or more.
template <class Codec, class Matches>
HWY_INLINE int64_t find_first(const Byte* in, int64_t count, Matches matches) {
  using T = typename Codec::Lane;
  const Tag<T> tag;
  const auto at = [&](int64_t first)
                      TENON_INLINE { return matches(Part<true>{first}.read(Codec(), in)); };
  int64_t first = 0;
  for (; first + 4 * lanes<T> <= count; first += 4 * lanes<T>) {
    const auto any = hn::Or(hn::Or(at(first), at(first + lanes<T>)),
                            hn::Or(at(first + 2 * lanes<T>), at(first + 3 * lanes<T>)));
    if (!hn::AllFalse(tag, any)) break;
  }
  for (; first < count; first += lanes<T>) {
    const Part<false> part{first, std::min(count - first, lanes<T>)};
    const int64_t lane = hn::FindFirstTrue(tag, matches(part.read(Codec(), in)));
    if (lane >= 0) return first + lane;
  }
  return count;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
