// Rows that are evenly spaced in the source, and channels. Included once for each target.
#if defined(TENON_CPU_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_ROWS_INL
#undef TENON_CPU_ROWS_INL
#else
#define TENON_CPU_ROWS_INL
#endif

#include <algorithm>
#include <cstring>

#include "simd/lanes-inl.hpp"
#include "simd/stream_bytes.hpp"

#if TENON_HAS_VECTORS
HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Highway takes interleaved lanes through a typed pointer, but moves them with unaligned accesses.
template <class T, int Planes>
HWY_INLINE void load_planes(const Byte* in, Vec<T> (&planes)[Planes]) {
  const Tag<T> tag;
  const T* const from = reinterpret_cast<const T*>(in);
  if constexpr (Planes == 2) hn::LoadInterleaved2(tag, from, planes[0], planes[1]);
  if constexpr (Planes == 3) hn::LoadInterleaved3(tag, from, planes[0], planes[1], planes[2]);
  if constexpr (Planes == 4)
    hn::LoadInterleaved4(tag, from, planes[0], planes[1], planes[2], planes[3]);
}

template <class T, int Planes>
HWY_INLINE void store_planes(const Vec<T> (&planes)[Planes], Byte* out) {
  const Tag<T> tag;
  T* const to = reinterpret_cast<T*>(out);
  if constexpr (Planes == 2) hn::StoreInterleaved2(planes[0], planes[1], tag, to);
  if constexpr (Planes == 3) hn::StoreInterleaved3(planes[0], planes[1], planes[2], tag, to);
  if constexpr (Planes == 4)
    hn::StoreInterleaved4(planes[0], planes[1], planes[2], planes[3], tag, to);
}

template <class T, int Planes>
void interleave(const Byte* in, std::int64_t plane_step, Byte* out, std::int64_t bytes,
                std::int64_t ahead) {
  for (std::int64_t at = 0; at < bytes; at = next_piece(at, vector_bytes, bytes)) {
    Vec<T> planes[Planes];
    for (int i = 0; i < Planes; ++i) __builtin_prefetch(in + i * plane_step + at + ahead);
    for (int i = 0; i < Planes; ++i) planes[i] = load(Tag<T>(), in + i * plane_step + at);
    store_planes<T>(planes, out + at * Planes);
  }
}

template <class T, int Planes>
void deinterleave(const Byte* in, std::int64_t plane_step, Byte* out, std::int64_t bytes,
                  std::int64_t ahead) {
  for (std::int64_t at = 0; at < bytes; at = next_piece(at, vector_bytes, bytes)) {
    Vec<T> planes[Planes];
    for (int i = 0; i < Planes; ++i)
      __builtin_prefetch(in + at * Planes + i * vector_bytes + ahead);
    load_planes<T>(in + at * Planes, planes);
    for (int i = 0; i < Planes; ++i) store(Tag<T>(), planes[i], out + i * plane_step + at);
  }
}

template <class T>
HWY_INLINE Vec<T> reverse(Vec<T> vector) {
  if constexpr (sizeof(T) > 1) {
    return hn::Reverse(Tag<T>(), vector);
  } else {
    const auto pairs = reverse<std::uint16_t>(as<std::uint16_t>(vector));
    return as<T>(hn::Or(hn::ShiftLeft<8>(pairs), hn::ShiftRight<8>(pairs)));
  }
}

/// Every `Step`-th element from `in`. Steps above 1 read up to where one more would be.
template <class T, int Step>
class SteppedRow {
 public:
  HWY_INLINE SteppedRow(const Byte* in, std::int64_t ahead) : in_(in), ahead_(ahead) {
    if constexpr (Step == 0) std::memcpy(&value_, in, sizeof value_);
  }

  /// The vector for the output from byte `at` on.
  HWY_INLINE Vec<T> operator[](std::int64_t at) const {
    const Tag<T> tag;
    for (int i = 0; i < (Step == 3 ? 3 : Step & 1); ++i)
      __builtin_prefetch(in_ + Step * at + i * vector_bytes + ahead_);
    if constexpr (Step < 0) {
      return reverse<T>(load(tag, in_ - at - (vector_bytes - std::int64_t{sizeof(T)})));
    } else if constexpr (Step == 0) {
      return splat<T>(value_);
    } else if constexpr (Step == 1) {
      return load(tag, in_ + at);
    } else if constexpr (Step == 3) {
      Vec<T> planes[3];
      load_planes<T>(in_ + 3 * at, planes);
      return planes[0];
    } else {
      const SteppedRow<T, Step / 2> half(in_, ahead_);
      return hn::ConcatEven(tag, half[2 * at + vector_bytes], half[2 * at]);
    }
  }

 private:
  const Byte* in_;
  std::int64_t ahead_;
  T value_ = 0;
};

#if HWY_ARCH_X86_64
inline constexpr std::int64_t min_string_store_bytes = 32 << 10;

/// Unlike vector stores, this overwrites cache lines without reading them first.
HWY_INLINE void store_string(std::uint64_t word, Byte* out, std::int64_t count) {
  asm volatile("rep stosq" : "+D"(out), "+c"(count) : "a"(word) : "memory");
}
#endif

template <class T, class Row>
HWY_INLINE void stream_row(const Row& row, Byte* out, std::int64_t bytes) {
  // Takes `count` bytes out of the vector that starts at `first`.
  const auto stream_part = [&](std::int64_t first, std::int64_t skipped, std::int64_t count)
                               HWY_ATTR {
                                 Byte part[vector_bytes];
                                 store(Tag<T>(), row[first], part);
                                 stream_bytes(part + skipped, out + first + skipped, count);
                               };
  std::int64_t at = bytes_to_next_line(out) % vector_bytes;
  if (at != 0) stream_part(0, 0, at);
#pragma GCC unroll 2
  for (; at <= bytes - vector_bytes; at += vector_bytes)
    hn::Stream(as<Byte>(row[at]), Tag<Byte>(), out + at);
  if (at != bytes) stream_part(bytes - vector_bytes, at + vector_bytes - bytes, bytes - at);
}

template <class T, int Step>
void gather_rows(const Byte* in, Byte* out, const TileOffsets& given, std::int64_t bytes,
                 bool stream) {
  constexpr std::int64_t size = sizeof(T);
  const TileOffsets tile = given;  // The stores cannot alias a copy.
  if constexpr (Step > 1)
    bytes -= size;  // The last element goes alone, so that nothing is read past it.
  for (std::int64_t i = 0; i < tile.rows; ++i) {
    const SteppedRow<T, Step> row(in + tile.in_rows[i], tile.ahead_of(i));
    Byte* const to = out + tile.out_rows[i];
    const Byte* const last = in + tile.in_rows[i] + Step * bytes;
    auto at = static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(to) % vector_bytes);
    if (stream && bytes >= vector_bytes && at % size == 0) {
      stream_row<T>(row, to, bytes);
      if constexpr (Step > 1) stream_bytes(last, to + bytes, size);
      continue;
    }
    if constexpr (Step > 1) std::memcpy(to + bytes, last, size);
#if HWY_ARCH_X86_64
    if (Step == 0 && bytes >= min_string_store_bytes) {
      store_string(hn::GetLane(as<std::uint64_t>(row[0])), to, bytes / 8);
      store(Tag<T>(), row[0], to + bytes - vector_bytes);
      continue;
    }
#endif
    // All but the first and last store are aligned, because one that straddles two lines costs two.
    at &= -size;
    if (at != 0) store(Tag<T>(), row[0], to);
#pragma GCC unroll 2
    for (; at < bytes - vector_bytes; at += vector_bytes) store(Tag<T>(), row[at], to + at);
    store(Tag<T>(), row[bytes - vector_bytes], to + bytes - vector_bytes);
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
