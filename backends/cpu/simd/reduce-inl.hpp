// The kernels that reduce a tile, along its lines or across them, and that search a line.
#if defined(TENON_CPU_REDUCE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_REDUCE_INL
#undef TENON_CPU_REDUCE_INL
#else
#define TENON_CPU_REDUCE_INL
#endif

#include <limits>

#include "simd/fold-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Reads `Vectors` vectors, two at a time in the order of `read_pair`, and prefetches as many.
template <class Codec, int Vectors, class V>
HWY_INLINE void read_pairs(const Byte* in, int64_t ahead, V (&values)[Vectors]) {
  constexpr int64_t bytes = lanes<typename Codec::Lane> * Codec::size;
  if (ahead != 0) prefetch_soon(in + ahead, Vectors * bytes);
  TENON_EACH(i, Vectors / 2) {
    read_pair(Codec(), in + 2 * i * bytes, values + 2 * i);
    keep_order();
  }
}

/// For each lane of the `i`th vector from `read_pairs`, the position of its element.
template <class Codec, class Position = hwy::MakeSigned<typename Codec::Lane>>
HWY_INLINE Vec<Position> positions_in_pairs(int i) {
  const Vec<Position> lane = hn::Iota(Tag<Position>(), 0);
  if constexpr (!splits_pairs<Codec>) return hn::Add(lane, splat<Position>(i * lanes<Position>));
  return hn::Add(hn::Add(lane, lane), splat<Position>((i & -2) * lanes<Position> + i % 2));
}

template <class Codec, class Fold>
HWY_INLINE void fold_lines(const FoldTile tile, const Fold& fold) {
  using T = typename Codec::Lane;
  constexpr int chains = 4;
  const int64_t whole = tile.length & -(chains * lanes<T>);
  for (int64_t line = 0; line < tile.lines; ++line) {
    const Byte* const in = tile.in + line * tile.stride;
    Vec<T> partial[chains];
    TENON_EACH(i, chains) partial[i] = fold.start();
    for (int64_t first = 0; first < whole; first += chains * lanes<T>) {
      Vec<T> values[chains];
      read_pairs<Codec>(in + first * Codec::size, tile.ahead, values);
      TENON_EACH(i, chains) partial[i] = fold.join(partial[i], fold.orient(values[i]));
    }
    const T value = hn::GetLane(
        fold.orient(fold_rest<T>(fold, partial, whole, tile.length,
                                 [&](auto part) TENON_INLINE { return part.read(Codec(), in); })));
    std::memcpy(tile.values + line * sizeof(T), &value, sizeof value);
  }
}

/// For each lane, the best of its values and the first position of that.
template <class T>
struct LaneWinners {
  using Position = hwy::MakeSigned<T>;

  // NOLINTNEXTLINE(modernize-use-equals-default): on Arm, that would lack the vectors' target.
  HWY_INLINE LaneWinners() {}
  HWY_INLINE LaneWinners(Vec<T> values, Vec<Position> positions, Vec<T> sums)
      : best(values), where(positions), squares(sums) {}

  HWY_INLINE void take(Vec<T> value, Vec<Position> position) {
    where = hn::IfThenElse(hn::RebindMask(Tag<Position>(), hn::Gt(value, best)), position, where);
    best = hn::Max(best, value);
    if constexpr (std::is_floating_point_v<T>) squares = hn::MulAdd(value, value, squares);
  }

  /// `where`, in the lanes that hold `top`.
  HWY_INLINE Vec<Position> where_is(Vec<T> top) const {
    return hn::IfThenElse(hn::RebindMask(Tag<Position>(), hn::Eq(best, top)), where,
                          splat<Position>(std::numeric_limits<Position>::max()));
  }

  HWY_INLINE LaneWinners joined(const LaneWinners& other) const {
    const Vec<T> top = hn::Max(best, other.best);
    return {top, hn::Min(where_is(top), other.where_is(top)), hn::Add(squares, other.squares)};
  }

  Vec<T> best;
  Vec<Position> where;
  Vec<T> squares;  ///< Their sum is NaN just if a value is, and uses units that would idle.
};

template <class Codec, class T = typename Codec::Lane>
HWY_INLINE LaneWinners<T> winners_of(const Byte* in, int64_t length, int64_t ahead,
                                     const Extreme<T>& fold) {
  using Position = hwy::MakeSigned<T>;
  constexpr int chains = 4;
  constexpr int64_t block = chains * lanes<T>;
  const LaneWinners<T> none{fold.start(), splat<Position>(0), splat<T>(1)};
  if (length < block) {
    LaneWinners<T> all = none;
    for_each_part<T>(0, length, [&](auto part) TENON_INLINE {
      all.take(part.padded(fold.orient(part.read(Codec(), in)), fold.start()),
               splat<Position>(part.first));
    });
    all.where = hn::Add(all.where, hn::Iota(Tag<Position>(), 0));
    return all;
  }
  LaneWinners<T> each[chains] = {none, none, none, none};
  for (int64_t next = 0; next < length; next += block) {
    const int64_t first = std::min(next, length - block);
    Vec<T> values[chains];
    read_pairs<Codec>(in + first * Codec::size, ahead, values);
    TENON_EACH(i, chains) each[i].take(fold.orient(values[i]), splat<Position>(first));
  }
  TENON_EACH(i, chains) each[i].where = hn::Add(each[i].where, positions_in_pairs<Codec>(i));
  return each[0].joined(each[1]).joined(each[2].joined(each[3]));
}

/// A line is read once, unless it has a NaN. Joining its lanes takes longer than reading a short
/// one, so that is left to a second loop, in which several lines overlap.
template <class Codec, class T = typename Codec::Lane>
HWY_INLINE void locate_in_lines(const FoldTile tile, const Extreme<T>& fold) {
  constexpr int64_t batch = 16;
  for (int64_t first = 0; first < tile.lines; first += batch) {
    const int64_t end = std::min(first + batch, tile.lines);
    LaneWinners<T> winners[batch];
    for (int64_t line = first; line < end; ++line) {
      winners[line - first] =
          winners_of<Codec>(tile.in + line * tile.stride, tile.length, tile.ahead, fold);
    }
    for (int64_t line = first; line < end; ++line) {
      const LaneWinners<T>& own = winners[line - first];
      const Vec<T> top = hn::MaxOfLanes(Tag<T>(), own.best);
      T value = hn::GetLane(fold.orient(top));
      int64_t position = hn::GetLane(hn::MinOfLanes(Tag<hwy::MakeSigned<T>>(), own.where_is(top)));
      if (HWY_UNLIKELY(!hn::AllFalse(Tag<T>(), is_nan(own.squares)))) {
        value = std::numeric_limits<T>::quiet_NaN();
        position = find_first<Codec>(tile.in + line * tile.stride, tile.length,
                                     [](Vec<T> each) TENON_INLINE { return is_nan(each); });
      }
      std::memcpy(tile.values + line * sizeof(T), &value, sizeof value);
      tile.positions[line] = position;
    }
  }
}

inline bool seeks_largest(Reduction reduction) {
  return reduction == Reduction::max || reduction == Reduction::argmax;
}

/// Sums and products of bool are in i64, so its kernels only meet extremes.
template <class Codec>
inline constexpr bool accumulates = !std::is_same_v<Codec, Truths<int32_t>>;

template <class Codec>
void fold_along(const FoldTile& tile) {
  using T = typename Codec::Lane;
  if constexpr (accumulates<Codec>) {
    if (is_sum(tile.reduction)) return fold_lines<Codec>(tile, Sum<T>());
    if (tile.reduction == Reduction::prod) return fold_lines<Codec>(tile, Product<T>());
  }
  const Extreme<T> extreme(seeks_largest(tile.reduction));
  tile.positions != nullptr ? locate_in_lines<Codec>(tile, extreme)
                            : fold_lines<Codec>(tile, extreme);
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
      }
      result[i] = fold.join(result[i], value);
    }
  }
  TENON_EACH(i, Vectors) nth(i).write(Plain<T>(), fold.orient(result[i]), tile.values);
  if constexpr (FindsPositions) {
    HWY_ALIGN Line lines[Vectors * lanes<T>];
    TENON_EACH(i, Vectors) hn::Store(where[i], Tag<Line>(), lines + i * lanes<T>);
    std::copy_n(lines, IsWhole ? Vectors * lanes<T> : part.count, tile.positions + part.first);
  }
}

/// Takes a few lines at a time from end to end, as the hardware's prefetchers need, and keeps the
/// results so far in the first-level cache. The last four vectors overlap those before.
template <class Codec, class Fold>
HWY_INLINE void fold_long_columns(const FoldTile& tile, const Fold& fold) {
  using T = typename Codec::Lane;
  constexpr int vectors = 4;
  constexpr int64_t block = vectors * lanes<T>;
  const int64_t group = tile.ahead != 0 ? prefetched_fold_lines : 2 * prefetched_fold_lines;
  Vec<T> kept[max_fold_width / lanes<T>];
  for (int64_t top = 0; top < tile.lines; top += group) {
    const int64_t bottom = std::min(top + group, tile.lines);
    for (int64_t next = 0; next < tile.length; next += block) {
      const int64_t first = std::min(next, tile.length - block);
      Vec<T>* const so_far = kept + next / lanes<T>;
      Vec<T> result[vectors];
      TENON_EACH(i, vectors) result[i] = top == 0 ? fold.start() : so_far[i];
      for (int64_t line = top; line < bottom; ++line) {
        Vec<T> values[vectors];
        read_pairs<Codec>(tile.in + line * tile.stride + first * Codec::size, tile.ahead, values);
        TENON_EACH(i, vectors) result[i] = fold.join(result[i], fold.orient(values[i]));
      }
      TENON_EACH(i, vectors) so_far[i] = result[i];
    }
  }
  for (int64_t next = 0; (next & -block) < tile.length; next += 2 * lanes<T>) {
    const int64_t first = std::min(next & -block, tile.length - block) + next % block;
    const Vec<T> a = fold.orient(kept[next / lanes<T>]);
    const Vec<T> b = fold.orient(kept[next / lanes<T> + 1]);
    if constexpr (splits_pairs<Codec>) {
      hn::StoreInterleaved2(a, b, Tag<T>(), reinterpret_cast<T*>(tile.values) + first);
    } else {
      Plain<T>().write(a, b, tile.values + first * sizeof(T), false);
    }
  }
}

template <class Codec, bool FindsPositions, class Fold>
HWY_INLINE void fold_all_columns(const FoldTile tile, const Fold& fold) {
  using T = typename Codec::Lane;
  constexpr int vectors = 4;
  int64_t first = 0;
  if constexpr (FindsPositions) {
    for (; first + vectors * lanes<T> <= tile.length; first += vectors * lanes<T>)
      fold_columns<Codec, true, vectors>(tile, fold, Part<true>{first});
  } else if (tile.length >= vectors * lanes<T>) {
    return fold_long_columns<Codec>(tile, fold);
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

template <class Index>
uint64_t largest_index(const Byte* in, int64_t count) {
  std::make_unsigned_t<Index> largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    std::make_unsigned_t<Index> index;
    std::memcpy(&index, in + i * sizeof index, sizeof index);
    largest = std::max(largest, index);
  }
  return static_cast<uint64_t>(static_cast<Index>(largest));
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
