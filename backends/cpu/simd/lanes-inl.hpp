// What all the vector kernels share. Included once for each target.
#if defined(TENON_CPU_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_LANES_INL
#undef TENON_CPU_LANES_INL
#else
#define TENON_CPU_LANES_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "simd/kernels.hpp"

// Beside vector targets, the scalar one is a last resort, and is optimised for size. At -O3 its
// unrolled loops would be as large as a vector target's.
#if HWY_COMPILER_GCC_ACTUAL && defined(__OPTIMIZE__) && !TENON_HAS_VECTORS && \
    (HWY_TARGETS & TENON_VECTOR_TARGETS) != 0
#undef HWY_BEFORE_NAMESPACE
#undef HWY_AFTER_NAMESPACE
#define HWY_BEFORE_NAMESPACE() \
  _Pragma("GCC push_options") _Pragma("GCC optimize(\"Os\")") static_assert(true)
#define HWY_AFTER_NAMESPACE() _Pragma("GCC pop_options") static_assert(true)
#endif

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

inline constexpr bool has_32_registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;

/// For `#pragma GCC unroll`. The scalar target's loops stay rolled, for size.
constexpr int unrolled(int times) { return TENON_HAS_VECTORS ? times : 1; }

template <class T>
inline constexpr std::int64_t lanes = hn::MaxLanes(Tag<T>());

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
#if HWY_TARGET == HWY_SCALAR
  hn::TFromD<D> value;
  std::memcpy(&value, from, sizeof value);
  return hn::Set(tag, value);
#else
  return hn::BitCast(tag, hn::LoadU(hn::Repartition<Byte, D>(), from));
#endif
}

template <class D>
HWY_INLINE void store(D /*tag*/, hn::Vec<D> vector, Byte* to) {
#if HWY_TARGET == HWY_SCALAR
  std::memcpy(to, &vector.raw, sizeof vector.raw);
#else
  const hn::Repartition<Byte, D> bytes;
  hn::StoreU(hn::BitCast(bytes, vector), bytes, to);
#endif
}

/// Steps through pieces of `side` that cover `extent`. The last steps back to end at the edge.
HWY_INLINE std::int64_t next_piece(std::int64_t start, std::int64_t side, std::int64_t extent) {
  return start + side >= extent ? extent : std::min(start + side, extent - side);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
