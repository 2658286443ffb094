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

/// Sets `order[r]` to the position of the key that has `r` better ones, the earlier of equals
/// being the better. `keys` has room for whole vectors.
template <class Key>
HWY_NOINLINE void order_by_counting(const Key* keys, int64_t count, std::int16_t* order) {
  const Tag<Key> tag;
  for (int64_t first = 0; first < count; first += lanes<Key>) {
    const Vec<Key> own = hn::LoadU(tag, keys + first);
    const int64_t end = std::min(first + lanes<Key>, count);
    const auto one_if = [](auto mask)
                            TENON_INLINE { return hn::IfThenElseZero(mask, splat<Key>(1)); };
    Vec<Key> better = splat<Key>(first);
    for (int64_t i = 0; i < first; ++i)
      better = hn::Sub(better, one_if(hn::Gt(own, splat<Key>(keys[i]))));
    for (int64_t i = first; i < end; ++i) {
      const auto ties_earlier =
          hn::AndNot(hn::FirstN(tag, i - first + 1), hn::Eq(splat<Key>(keys[i]), own));
      better = hn::Add(better, one_if(hn::Or(hn::Gt(splat<Key>(keys[i]), own), ties_earlier)));
    }
    for (int64_t i = end; i < count; ++i)
      better = hn::Add(better, one_if(hn::Gt(splat<Key>(keys[i]), own)));
    HWY_ALIGN Key ranks[lanes<Key>];
    hn::Store(better, tag, ranks);
    for (int64_t i = first; i < end; ++i) order[ranks[i - first]] = static_cast<std::int16_t>(i);
  }
}

template <class Codec>
bool top_small_k(const Byte* in, int64_t length, int64_t k, bool largest, int64_t* positions) {
  using T = typename Codec::Lane;
  using Key = hwy::MakeSigned<T>;
  const Tag<Key> tag;
  const auto keys_at = [&](auto part)
                           TENON_INLINE { return keys_of<T>(part.read(Codec(), in), largest); };
  HWY_ALIGN Key keys[max_candidates + lanes<Key>];
  HWY_ALIGN Key places[max_candidates + lanes<Key>];
  std::int16_t order[max_candidates];

  Vec<Key> threshold_key = splat<Key>(std::numeric_limits<Key>::min());
  if (const int64_t groups = (2 * k + 15) & -16; length >= 2 * groups) {
    for (int64_t group = 0; group < groups; group += lanes<Key>)
      hn::Store(threshold_key, tag, keys + group);
    for (int64_t first = 0, group = 0; first + lanes<Key> <= length; first += lanes<Key>) {
      hn::Store(hn::Max(hn::Load(tag, keys + group), keys_at(Part<true>{first})), tag,
                keys + group);
      group = group + lanes<Key> == groups ? 0 : group + lanes<Key>;
    }
    order_by_counting(keys, groups, order);
    threshold_key = splat<Key>(keys[order[k - 1]]);
  }

  int64_t count = 0;
  for_each_part<T>(0, length, [&](auto part) TENON_INLINE {
    const Vec<Key> each = keys_at(part);
    const auto reaches = hn::AndNot(hn::Lt(each, threshold_key),
                                    hn::FirstN(tag, part.count == 0 ? lanes<Key> : part.count));
    if (hn::AllFalse(tag, reaches) || count > max_candidates) return;
    hn::StoreU(hn::Compress(each, reaches), tag, keys + count);
    const Vec<Key> here = hn::Add(hn::Iota(tag, 0), splat<Key>(part.first));
    hn::StoreU(hn::Compress(here, reaches), tag, places + count);
    count += hn::CountTrue(tag, reaches);
  });
  if (count > max_candidates) return false;
  order_by_counting(keys, count, order);
  for (int64_t i = 0; i < k; ++i) positions[i] = places[order[i]];
  return true;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
