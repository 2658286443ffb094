// Top-k for a small k, with almost no branch that depends on the values. The maxima of `groups`
// interleaved parts of the row give a threshold that at least `k` values reach, and not many more.
#if defined(TENON_CPU_TOP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_TOP_INL
#undef TENON_CPU_TOP_INL
#else
#define TENON_CPU_TOP_INL
#endif

#include <limits>

#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline constexpr int64_t max_candidates = 4 * max_small_k;

/// Integers in the order of `top`: the better value has the greater key.
template <class T>
HWY_INLINE Vec<hwy::MakeSigned<T>> keys_of(Vec<T> values, bool largest) {
  using Key = hwy::MakeSigned<T>;
  Vec<Key> keys = as<Key>(values);
  if constexpr (std::is_floating_point_v<T>) {
    const Vec<Key> magnitude = as<Key>(hn::Abs(values));
    keys = hn::IfThenElse(hn::Lt(keys, splat<Key>(0)), hn::Sub(splat<Key>(0), magnitude), keys);
    keys = hn::IfThenElse(hn::RebindMask(Tag<Key>(), hn::IsNaN(values)),
                          splat<Key>(std::numeric_limits<Key>::max()), keys);
  }
  return hn::Xor(keys, splat<Key>(largest ? 0 : -1));
}

/// For each of the keys from `first`, how many of all `count` are better.
template <class Key>
HWY_INLINE Vec<Key> ranks_of(const Key* keys, int64_t count, int64_t first) {
  const Vec<Key> own = hn::Load(Tag<Key>(), keys + first);
  const auto tally = [&](Vec<Key> sum, int64_t i) TENON_INLINE {
    return hn::IfThenElse(hn::Gt(splat<Key>(keys[i]), own), hn::Add(sum, splat<Key>(1)), sum);
  };
  Vec<Key> even = splat<Key>(0);
  Vec<Key> odd = count % 2 != 0 ? tally(even, count - 1) : even;
  for (int64_t i = 0; i + 1 < count; i += 2) {
    even = tally(even, i);
    odd = tally(odd, i + 1);
  }
  return hn::Add(even, odd);
}

/// The `places` of the best `k` keys, the earlier of equals first. `keys` has room for whole
/// vectors.
template <class Key>
HWY_NOINLINE void pick_best(const Key* keys, const Key* places, int64_t count, int64_t k,
                            int64_t* positions) {
  HWY_ALIGN Key ranks[max_candidates + lanes<Key>];
  HWY_ALIGN Key ties[max_candidates + lanes<Key>];
  Key order[max_candidates];
  for (int64_t first = 0; first < count; first += lanes<Key>) {
    hn::Store(ranks_of(keys, count, first), Tag<Key>(), ranks + first);
    hn::Store(splat<Key>(0), Tag<Key>(), ties + first);
  }
  // Equal keys have one rank, and follow each other from there.
  for (int64_t i = 0; i < count; ++i) order[ranks[i] + ties[ranks[i]]++] = places[i];
  std::copy_n(order, k, positions);
}

template <class Codec>
bool top_small_k(const Byte* in, int64_t length, int64_t k, bool largest, int64_t* positions) {
  using T = typename Codec::Lane;
  using Key = hwy::MakeSigned<T>;
  const Tag<Key> tag;
  const auto keys_at = [&](auto part)
                           TENON_INLINE { return keys_of<T>(part.read(Codec(), in), largest); };
  const auto places_at = [&](auto part) TENON_INLINE {
    return hn::Add(hn::Iota(tag, 0), splat<Key>(part.first));
  };
  HWY_ALIGN Key keys[max_candidates + lanes<Key>];
  HWY_ALIGN Key places[max_candidates + lanes<Key>];

  const int64_t groups = (2 * k + 15) & -16;
  if (length < 2 * groups) {
    for_each_part<T>(0, length, [&](auto part) TENON_INLINE {
      hn::Store(keys_at(part), tag, keys + part.first);
      hn::Store(places_at(part), tag, places + part.first);
    });
    pick_best(keys, places, length, k, positions);
    return true;
  }

  for (int64_t group = 0; group < groups; group += lanes<Key>)
    hn::Store(splat<Key>(std::numeric_limits<Key>::min()), tag, keys + group);
  for (int64_t first = 0, group = 0; first + lanes<Key> <= length; first += lanes<Key>) {
    hn::Store(hn::Max(hn::Load(tag, keys + group), keys_at(Part<true>{first})), tag, keys + group);
    group = group + lanes<Key> == groups ? 0 : group + lanes<Key>;
  }
  Vec<Key> threshold_key = splat<Key>(std::numeric_limits<Key>::max());
  for (int64_t group = 0; group < groups; group += lanes<Key>) {
    const Vec<Key> lesser = hn::Min(threshold_key, hn::Load(tag, keys + group));
    threshold_key =
        hn::IfThenElse(hn::Lt(ranks_of(keys, groups, group), splat<Key>(k)), lesser, threshold_key);
  }
  threshold_key = hn::MinOfLanes(tag, threshold_key);

  int64_t count = 0;
  for_each_part<T>(0, length, [&](auto part) TENON_INLINE {
    const Vec<Key> each = keys_at(part);
    const auto reaches = hn::AndNot(hn::Lt(each, threshold_key),
                                    hn::FirstN(tag, part.count == 0 ? lanes<Key> : part.count));
    if (hn::AllFalse(tag, reaches) || count > max_candidates) return;
    if constexpr (has_masks) {
      hn::StoreU(hn::Compress(each, reaches), tag, keys + count);
      hn::StoreU(hn::Compress(places_at(part), reaches), tag, places + count);
      count += hn::CountTrue(tag, reaches);
    } else {
      // Highway 1.0.3 compresses by a table, which it copies to the stack at each use.
      HWY_ALIGN Key lane_keys[lanes<Key>];
      HWY_ALIGN Key is_kept[lanes<Key>];
      hn::Store(each, tag, lane_keys);
      hn::Store(hn::VecFromMask(tag, reaches), tag, is_kept);
      for (int64_t i = 0; i < lanes<Key>; ++i) {
        keys[count] = lane_keys[i];
        places[count] = static_cast<Key>(part.first + i);
        count -= is_kept[i];
      }
    }
  });
  if (count > max_candidates) return false;
  pick_best(keys, places, count, k, positions);
  return true;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
