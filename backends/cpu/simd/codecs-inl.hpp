// Vectors of a compute type, from and to the dtypes that kernels take as they are stored.
#if defined(TENON_CPU_CODECS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_CODECS_INL
#undef TENON_CPU_CODECS_INL
#else
#define TENON_CPU_CODECS_INL
#endif

#include <hwy/cache_control.h>

#include <atomic>
#include <bit>
#include <cstring>

#include "simd/compute_kernels.hpp"
#include "simd/conversions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

using std::int32_t, std::int64_t, std::uint16_t, std::uint32_t, std::uint64_t;

/// For lambdas, which do not take on the target of the function around them.
#undef TENON_INLINE
#define TENON_INLINE HWY_ATTR __attribute__((always_inline))

template <class D>
HWY_INLINE void store(D tag, hn::Vec<D> vector, Byte* to, bool stream) {
  if constexpr (TENON_HAS_VECTORS && sizeof(hn::TFromD<D>) * hn::MaxLanes(D()) >= 16) {
    if (stream) return hn::Stream(vector, tag, reinterpret_cast<hn::TFromD<D>*>(to));
  }
  store(tag, vector, to);
}

/// Into the first-level cache, for what is read soon. The weaker hint is slower than none there.
HWY_INLINE void prefetch_soon(const Byte* first, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += cache_line) __builtin_prefetch(first + at);
}

/// Keeps the compiler from moving loads and stores past here. The hardware prefetches better for
/// those that come in the order of their addresses.
HWY_INLINE void keep_order() { std::atomic_signal_fence(std::memory_order_seq_cst); }

/// A codec has a `Lane`, the `size` of a stored element, and `read`; most have `write` too.
template <class T>
struct Plain {
  using Lane = T;
  static constexpr int64_t size = sizeof(T);

  HWY_INLINE Vec<T> read(const Byte* from) const { return load(Tag<T>(), from); }
  HWY_INLINE void write(Vec<T> value, Byte* to, bool stream = false) const {
    store(Tag<T>(), value, to, stream);
  }
  HWY_INLINE void write(Vec<T> first, Vec<T> second, Byte* to, bool stream) const {
    write(first, to, stream);
    write(second, to + lanes<T> * size, stream);
  }
};

/// bool, for lanes of four bytes. Only i32 reads it, as 0 and 1.
template <class T>
struct Truths {
  using Lane = T;
  using Bytes = hn::Rebind<Byte, Tag<int32_t>>;
  static constexpr int64_t size = 1;

  HWY_INLINE Vec<int32_t> read(const Byte* from) const {
    return hn::Min(hn::PromoteTo(Tag<int32_t>(), load(Bytes(), from)), splat<int32_t>(1));
  }
  HWY_INLINE void write(Vec<T> value, Byte* to, bool stream = false) const {
    const auto is_zero = hn::RebindMask(Tag<int32_t>(), hn::Eq(value, splat<T>(0)));
#if HWY_TARGET == HWY_AVX3
    // A mask has a bit for each lane, of any width.
    const auto truths = hn::IfThenZeroElse(hn::Mask<Bytes>{is_zero.raw}, hn::Set(Bytes(), 1));
#else
    const auto truths = hn::DemoteTo(Bytes(), hn::IfThenZeroElse(is_zero, splat<int32_t>(1)));
#endif
    store(Bytes(), truths, to, stream);
  }
  HWY_INLINE void write(Vec<T> first, Vec<T> second, Byte* to, bool stream) const {
    write(first, to, stream);
    write(second, to + lanes<T>, stream);
  }
};

#if HWY_TARGET == HWY_AVX3
/// Whether the processor has AVX-512 BF16.
HWY_INLINE bool multiplies_pairs() { return __builtin_cpu_supports("avx512bf16"); }

/// The values of `first` and then of `second`, as the nearest bf16. Subnormals become 0.
HWY_INLINE __m512i narrowed(Vec<float> first, Vec<float> second) {
  __m512i both;
  // Highway 1.0.3 has no target with this instruction. It must stay behind `multiplies_pairs`.
  asm volatile("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both) : "v"(first.raw), "v"(second.raw));
  return both;
}
#endif

#if TENON_HAS_VECTORS

template <DType Stored>
struct Half {
  using Lane = float;
  static constexpr int64_t size = 2;

  HWY_INLINE Vec<float> read(const Byte* from) const {
    using Decoder = std::conditional_t<Stored == DType::f16, ReadF16, ReadBf16>;
    return Decoder::at({from, {format_of(Stored)}}, 0);
  }
  HWY_INLINE void write(Vec<float> value, Byte* to, bool stream = false) const {
    const hn::Half<Tag<uint16_t>> half;
    store(half, hn::LowerHalf(half, encode(value, value)), to, stream);
  }
  HWY_INLINE void write(Vec<float> first, Vec<float> second, Byte* to, bool stream) const {
    store(Tag<uint16_t>(), encode(first, second), to, stream);
  }

 private:
  /// The compiler keeps the array in registers.
  static HWY_INLINE Vec<uint16_t> encode(Vec<float> first, Vec<float> second) {
#if HWY_TARGET == HWY_AVX3
    if constexpr (Stored == DType::bf16) {
      // The instruction would flush a subnormal, and keep a NaN's payload.
      constexpr int nan_or_subnormal = 0xA1;
      if (HWY_LIKELY(multiplies_pairs() &&
                     _kortestz_mask16_u8(_mm512_fpclass_ps_mask(first.raw, nan_or_subnormal),
                                         _mm512_fpclass_ps_mask(second.raw, nan_or_subnormal)))) {
        return {narrowed(first, second)};
      }
    }
#endif
    using Encoder =
        std::conditional_t<Stored == DType::f16, ToF16<Read<float>>, ToBf16<Read<float>>>;
    HWY_ALIGN Byte both[2 * vector_bytes];
    Plain<float>().write(first, second, both, false);
    return Encoder::at({both, {format_of(Stored)}}, 0);
  }
};

/// Any 8-bit float but f8_e8m0.
struct Float8 {
  using Lane = float;
  static constexpr int64_t size = 1;

  HWY_INLINE Vec<float> read(const Byte* from) const {
    return ReadSmallFloat<Byte>::at({from, {format}}, 0);
  }

  rules::NumberFormat format;
};

#else

template <DType Stored>
struct Half {
  using Lane = float;
  static constexpr int64_t size = 2;

  Vec<float> read(const Byte* from) const {
    return recode<uint16_t, uint32_t>(from, Stored, DType::f32,
                                      [](const Byte* wide) { return load(Tag<float>(), wide); });
  }
  void write(Vec<float> value, Byte* to, bool /*stream*/ = false) const {
    HWY_ALIGN Byte wide[4 * lanes<float>];
    store(Tag<float>(), value, wide);
    recode<uint32_t, uint16_t>(wide, DType::f32, Stored, [&](const Byte* narrow) {
      std::memcpy(to, narrow, size * lanes<float>);
    });
  }
  void write(Vec<float> first, Vec<float> second, Byte* to, bool /*stream*/) const {
    write(first, to);
    write(second, to + size * lanes<float>);
  }

 private:
  template <class From, class To, class Use>
  static auto recode(const Byte* in, DType from, DType to, Use use) {
    From codes[lanes<float>];
    To results[lanes<float>];
    std::memcpy(codes, in, sizeof codes);
    for (int64_t i = 0; i < lanes<float>; ++i) {
      results[i] =
          static_cast<To>(rules::convert_code(format_of(from), codes[i], format_of(to), false));
    }
    return use(reinterpret_cast<const Byte*>(results));
  }
};

#endif

/// Whether `read_pair` gives the even elements and the odd ones, which takes half the instructions.
template <class Codec>
inline constexpr bool splits_pairs = TENON_HAS_VECTORS&& std::is_same_v<Codec, Half<DType::bf16>>;

/// Reads two vectors, for work that does not mind the order of their elements.
template <class Codec, class V>
HWY_INLINE void read_pair(const Codec& codec, const Byte* from, V* pair) {
  if constexpr (splits_pairs<Codec>) {
    const Vec<uint32_t> both = load(Tag<uint32_t>(), from);
    pair[0] = as<float>(hn::ShiftLeft<16>(both));
    pair[1] = as<float>(hn::And(both, splat<uint32_t>(0xFFFF0000)));
  } else {
    pair[0] = codec.read(from);
    pair[1] = codec.read(from + lanes<typename Codec::Lane> * Codec::size);
  }
}

/// Whether AVX2's masked moves of 32-bit words can serve: they are much faster than a `memcpy`, but
/// AMD allows the words that are left out to fault, so the vector must lie in one page.
template <class Codec>
HWY_INLINE bool masks_words([[maybe_unused]] const Byte* at) {
  if constexpr (HWY_TARGET != HWY_AVX2 || Codec::size == 1) return false;
  return HWY_LIKELY(reinterpret_cast<std::uintptr_t>(at) % 4096 <= 4096 - vector_bytes);
}

/// Fills the vector at `padded` with an even count of bytes, and then zeros.
template <int64_t Size>
HWY_INLINE void read_words([[maybe_unused]] const Byte* from, [[maybe_unused]] int64_t bytes,
                           [[maybe_unused]] Byte* padded) {
#if HWY_TARGET == HWY_AVX2
  const Tag<int32_t> tag;
  Vec<int32_t> words{
      _mm256_maskload_epi32(reinterpret_cast<const int*>(from), hn::FirstN(tag, bytes / 4).raw)};
  if (Size == 2 && bytes % 4 != 0) {
    uint16_t last = 0;
    std::memcpy(&last, from + bytes - 2, 2);
    words = hn::IfThenElse(hn::Eq(hn::Iota(tag, 0), splat<int32_t>(bytes / 4)),
                           splat<int32_t>(last), words);
  }
  store(tag, words, padded);
#endif
}

template <int64_t Size>
HWY_INLINE void write_words([[maybe_unused]] const Byte* padded, [[maybe_unused]] int64_t bytes,
                            [[maybe_unused]] Byte* to) {
#if HWY_TARGET == HWY_AVX2
  const Tag<int32_t> tag;
  _mm256_maskstore_epi32(reinterpret_cast<int*>(to), hn::FirstN(tag, bytes / 4).raw,
                         load(tag, padded).raw);
  if (Size == 2) std::memcpy(to + bytes - 2, padded + bytes - 2, 2);
#endif
}

/// Reads `count` lanes, from 1 to all of them, and nothing past those. The others are 0.
template <class Codec>
HWY_INLINE Vec<typename Codec::Lane> read_some(const Codec& codec, const Byte* from,
                                               int64_t count) {
  using T = typename Codec::Lane;
  HWY_ALIGN Byte padded[sizeof(T) * lanes<T>];
  if constexpr (has_masks) {
    const Tag<Byte> bytes;
    hn::Store(hn::MaskedLoad(hn::FirstN(bytes, count * Codec::size), bytes, from), bytes, padded);
  } else {
    if (lanes<T> == 1 || count == lanes<T>) return codec.read(from);
    if (masks_words<Codec>(from)) {
      read_words<Codec::size>(from, count * Codec::size, padded);
    } else {
      std::memset(padded, 0, sizeof padded);
      std::memcpy(padded, from, count * Codec::size);
    }
  }
  return codec.read(padded);
}

template <class Codec>
HWY_INLINE void write_some(const Codec& codec, Vec<typename Codec::Lane> value, Byte* to,
                           int64_t count) {
  using T = typename Codec::Lane;
  if (count == lanes<T>) return codec.write(value, to);
  HWY_ALIGN Byte padded[2 * sizeof(T) * lanes<T>];
  codec.write(value, value, padded, false);
  if constexpr (has_masks) {
    const Tag<Byte> bytes;
    hn::BlendedStore(hn::Load(bytes, padded), hn::FirstN(bytes, count * Codec::size), bytes, to);
  } else if (masks_words<Codec>(to)) {
    write_words<Codec::size>(padded, count * Codec::size, to);
  } else {
    std::memcpy(to, padded, count * Codec::size);
  }
}

/// The elements of one step of a loop: a whole vector, or the `count` that are left.
template <bool IsWhole>
struct Part {
  template <class Codec>
  HWY_INLINE Vec<typename Codec::Lane> read(const Codec& codec, const Byte* base) const {
    const Byte* const from = base + first * Codec::size;
    if constexpr (IsWhole) return codec.read(from);
    return read_some(codec, from, count);
  }

  template <class Codec>
  HWY_INLINE void write(const Codec& codec, Vec<typename Codec::Lane> value, Byte* base,
                        bool stream = false) const {
    Byte* const to = base + first * Codec::size;
    IsWhole ? codec.write(value, to, stream) : write_some(codec, value, to, count);
  }

  /// `value`, with `filler` in the lanes that stand for no element.
  template <class V>
  HWY_INLINE V padded(V value, V filler) const {
    if constexpr (IsWhole) return value;
    return hn::IfThenElse(hn::FirstN(hn::DFromV<V>(), count), value, filler);
  }

  int64_t first;
  int64_t count = 0;
};

/// Calls `body(part)` for the elements from `first` up to `end`.
template <class T, class Body>
HWY_INLINE void for_each_part(int64_t first, int64_t end, Body body) {
  for (; first + lanes<T> <= end; first += lanes<T>) body(Part<true>{first});
  if (first < end) body(Part<false>{first, end - first});
}

/// The same loop, unrolled where there are vectors.
#undef TENON_EACH
// NOLINTBEGIN(bugprone-macro-parentheses): `index` is declared.
#define TENON_EACH(index, count) \
  _Pragma("GCC unroll unrolled(8)") for (int index = 0; (index) < (count); ++(index))
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
