// Sums, products and extremes of tiles. A minimum is the maximum of the values with their order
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
  Vec<T> all = fold.join(fold.join(partial[0], partial[1]), fold.join(partial[2], partial[3]));
  for_each_part<T>(first, end, [&](auto part) TENON_INLINE {
    all = fold.join(all, part.padded(fold.orient(term(part)), fold.start()));
  });
  return fold.join_lanes(all);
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

template <class Codec, class Fold>
HWY_INLINE void fold_lines(const FoldTile tile, const Fold& fold) {
  using T = typename Codec::Lane;
  for (int64_t line = 0; line < tile.lines; ++line) {
    const Byte* const in = tile.in + line * tile.stride;
    const Vec<T> result = fold.orient(fold_terms<T>(
        fold, 0, tile.length, [&](auto part) TENON_INLINE { return part.read(Codec(), in); }));
    const T value = hn::GetLane(result);
    std::memcpy(tile.values + line * sizeof(T), &value, sizeof value);
    if (!std::is_same_v<Fold, Extreme<T>> || tile.positions == nullptr) continue;
    tile.positions[line] = find_first<Codec>(in, tile.length, [&](Vec<T> each) TENON_INLINE {
      return hn::Or(hn::Eq(each, result), is_nan(each));
    });
  }
}

inline bool seeks_largest(Reduction reduction) {
  return reduction == Reduction::max || reduction == Reduction::argmax;
}

/// Reads bool as 0 and 1.
struct Truths {
  using Lane = int32_t;
  static constexpr int64_t size = 1;

  HWY_INLINE Vec<int32_t> read(const Byte* from) const {
    const auto bytes = load(hn::Rebind<Byte, Tag<int32_t>>(), from);
    return hn::Min(hn::PromoteTo(Tag<int32_t>(), bytes), splat<int32_t>(1));
  }
};

/// Sums and products of bool are in i64, so its kernels only meet extremes.
template <class Codec>
inline constexpr bool accumulates = !std::is_same_v<Codec, Truths>;

template <class Codec>
void fold_along(const FoldTile& tile) {
  using T = typename Codec::Lane;
  if constexpr (accumulates<Codec>) {
    if (is_sum(tile.reduction)) return fold_lines<Codec>(tile, Sum<T>());
    if (tile.reduction == Reduction::prod) return fold_lines<Codec>(tile, Product<T>());
  }
  fold_lines<Codec>(tile, Extreme<T>(seeks_largest(tile.reduction)));
}

/// For `Vectors` parts in a row, the first of which is `part`.
template <class Codec, bool FindsPositions, int Vectors, class Fold, bool IsWhole>
HWY_INLINE void fold_columns(const FoldTile& tile, const Fold& fold, Part<IsWhole> part) {
  using T = typename Codec::Lane;
  using Line = hwy::MakeSigned<T>;
  const auto nth = [&](int i) { return Part<IsWhole>{part.first + i * lanes<T>, part.count}; };
  Vec<T> result[Vectors];
  Vec<Line> where[Vectors];
  TENON_EACH(i, Vectors) {
    result[i] = fold.start();
    where[i] = splat<Line>(0);
  }
  for (int64_t line = 0; line < tile.lines; ++line) {
    TENON_EACH(i, Vectors) {
      const Vec<T> value = fold.orient(nth(i).read(Codec(), tile.in + line * tile.stride));
      if constexpr (FindsPositions) {
        const auto wins =
            hn::AndNot(is_nan(result[i]), hn::Or(hn::Gt(value, result[i]), is_nan(value)));
        where[i] = hn::IfThenElse(hn::RebindMask(Tag<Line>(), wins), splat<Line>(line), where[i]);
        result[i] = hn::IfThenElse(wins, value, result[i]);
      } else {
        result[i] = fold.join(result[i], value);
      }
    }
  }
  TENON_EACH(i, Vectors) nth(i).write(Plain<T>(), fold.orient(result[i]), tile.values);
  if constexpr (FindsPositions) {
    HWY_ALIGN Line lines[Vectors * lanes<T>];
    TENON_EACH(i, Vectors) hn::Store(where[i], Tag<Line>(), lines + i * lanes<T>);
    std::copy_n(lines, IsWhole ? Vectors * lanes<T> : part.count, tile.positions + part.first);
  }
}

template <class Codec, bool FindsPositions, class Fold>
HWY_INLINE void fold_all_columns(const FoldTile tile, const Fold& fold) {
  using T = typename Codec::Lane;
  constexpr int vectors = 4;
  int64_t first = 0;
  for (; first + vectors * lanes<T> <= tile.length; first += vectors * lanes<T>) {
    fold_columns<Codec, FindsPositions, vectors>(tile, fold, Part<true>{first});
  }
  for (; first < tile.length; first += lanes<T>) {
    fold_columns<Codec, FindsPositions, 1>(
        tile, fold, Part<false>{first, std::min(tile.length - first, lanes<T>)});
  }
}

template <class Codec>
void fold_across(const FoldTile& tile) {
  using T = typename Codec::Lane;
  if constexpr (accumulates<Codec>) {
    if (is_sum(tile.reduction)) return fold_all_columns<Codec, false>(tile, Sum<T>());
    if (tile.reduction == Reduction::prod)
      return fold_all_columns<Codec, false>(tile, Product<T>());
  }
  const Extreme<T> extreme(seeks_largest(tile.reduction));
  tile.positions != nullptr ? fold_all_columns<Codec, true>(tile, extreme)
                            : fold_all_columns<Codec, false>(tile, extreme);
}

template <class T>
int64_t search(const Byte* in, int64_t count, const Byte* threshold, bool largest) {
  T value;
  std::memcpy(&value, threshold, sizeof value);
  const Vec<T> limit = splat<T>(value);
  const auto beats = [&](Vec<T> each) TENON_INLINE {
    const Vec<T> high = largest ? each : limit;
    const Vec<T> low = largest ? limit : each;
    return hn::AndNot(is_nan(low), hn::Or(hn::Gt(high, low), is_nan(high)));
  };
  return std::min(find_first<Plain<T>>(in, count, beats), count);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
