// Loading, resizing and storing lanes. Included once for each target, after highway.h.
//
// A kernel is an expression: a type with a `Lane` and a static `at(input, i)` that gives the whole
// vector of results from lane `i` on. Expressions nest, and compile to one loop.
#if defined(TENON_CPU_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_LANES_INL
#undef TENON_CPU_LANES_INL
#else
#define TENON_CPU_LANES_INL
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "simd/kernels.hpp"

#if TENON_HAS_VECTORS
HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;

template <class T>
using Vec = hn::Vec<Tag<T>>;

inline constexpr std::int64_t vector_bytes = hn::MaxLanes(Tag<Byte>());

/// Whether loads and stores can leave bytes out, at no cost and with no fault.
inline constexpr bool has_masks = HWY_TARGET == HWY_AVX3;

template <class T>
inline constexpr std::int64_t lanes = vector_bytes / sizeof(T);

template <class T, class V>
HWY_INLINE Vec<T> as(V vector) {
  return hn::BitCast(Tag<T>(), vector);
}

template <class T, class Value>
HWY_INLINE Vec<T> splat(Value value) {
  return hn::Set(Tag<T>(), static_cast<T>(value));
}

/// Through bytes, because tensors may wrap memory at any address.
template <class D>
HWY_INLINE hn::Vec<D> load(D tag, const Byte* from) {
  return hn::BitCast(tag, hn::LoadU(hn::Repartition<Byte, D>(), from));
}

template <class D>
HWY_INLINE void store(D /*tag*/, hn::Vec<D> vector, Byte* to) {
  const hn::Repartition<Byte, D> bytes;
  hn::StoreU(hn::BitCast(bytes, vector), bytes, to);
}

template <class Expression, class Input>
HWY_INLINE void write_vectors(const Input& input, Byte* out, std::int64_t bytes, bool stream) {
  constexpr std::int64_t step = lanes<typename Expression::Lane>;
  for (std::int64_t i = 0, written = 0; written < bytes; i += step, written += vector_bytes) {
    const auto vector = as<Byte>(Expression::at(input, i));
    if (stream) {
      hn::Stream(vector, Tag<Byte>(), out + written);
    } else {
      hn::StoreU(vector, Tag<Byte>(), out + written);
    }
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
