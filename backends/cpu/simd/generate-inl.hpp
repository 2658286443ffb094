// The sequences of plugin/compute.hpp.
#if defined(TENON_CPU_GENERATE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_GENERATE_INL
#undef TENON_CPU_GENERATE_INL
#else
#define TENON_CPU_GENERATE_INL
#endif

#include <bit>
#include <numbers>

#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The whole product of each lane's low word with `factor`.
HWY_INLINE Vec<uint64_t> widening_product(Vec<uint64_t> words, uint32_t factor) {
#if HWY_TARGET == HWY_SCALAR
  return splat<uint64_t>(uint64_t{static_cast<uint32_t>(words.raw)} * factor);
#else
  return hn::MulEven(as<uint32_t>(words), splat<uint32_t>(factor));
#endif
}

/// Each word has a 64-bit lane, whose high half does not matter.
inline void philox_blocks(uint64_t seed, uint64_t counter, int64_t blocks, uint64_t* out) {
  using Words = Vec<uint64_t>;
  for (int64_t block = 0; block < blocks; block += lanes<uint64_t>) {
    Words a = hn::Add(hn::Iota(Tag<uint64_t>(), 0), splat<uint64_t>(counter + block));
    Words b = hn::ShiftRight<32>(a);
    Words c = splat<uint64_t>(0);
    Words d = c;
#pragma GCC unroll 10
    for (uint64_t round = 0; round < 10; ++round) {
      const Words first = widening_product(a, 0xD2511F53);
      const Words second = widening_product(c, 0xCD9E8D57);
      a = hn::Xor(hn::ShiftRight<32>(second),
                  hn::Xor(b, splat<uint64_t>(seed + round * 0x9E3779B9)));
      c = hn::Xor(hn::ShiftRight<32>(first),
                  hn::Xor(d, splat<uint64_t>((seed >> 32) + round * 0xBB67AE85)));
      b = second;
      d = first;
    }
    const Words low = splat<uint64_t>(0xFFFFFFFF);
    hn::StoreInterleaved2(hn::OrAnd(hn::ShiftLeft<32>(b), a, low),
                          hn::OrAnd(hn::ShiftLeft<32>(d), c, low), Tag<uint64_t>(),
                          out + 2 * block);
  }
}

template <class T>
HWY_INLINE Vec<T> uniform_of(Vec<hwy::MakeUnsigned<T>> word) {
  constexpr int digits = std::numeric_limits<T>::digits;
  const auto kept = as<hwy::MakeSigned<T>>(hn::ShiftRight<8 * sizeof(T) - digits>(word));
  return hn::Mul(hn::ConvertTo(Tag<T>(), kept), splat<T>(1.0 / (uint64_t{1} << digits)));
}

template <class T>
HWY_INLINE void write_random(const GenerateJob& job, int64_t first, int64_t count, T* out,
                             auto finish) {
  using Word = hwy::MakeUnsigned<T>;
  constexpr int64_t per_block = 16 / sizeof(T);
  const Tag<T> tag;
  philox_blocks(job.seed, job.counter + first / per_block, count / per_block,
                reinterpret_cast<uint64_t*>(out));
  // The words, the uniform values and the results take the same place in turn.
  asm volatile("" ::: "memory");
  for (int64_t i = 0; i < count; i += lanes<T>) {
    const Vec<T> uniform = uniform_of<T>(load(Tag<Word>(), reinterpret_cast<const Byte*>(out + i)));
    hn::Store(job.sequence == Sequence::uniform ? finish(uniform) : uniform, tag, out + i);
  }
  for (int64_t i = 0; job.sequence == Sequence::normal && i < count; i += 2 * lanes<T>) {
    Vec<T> u = splat<T>(0);
    Vec<T> v = u;
    hn::LoadInterleaved2(tag, out + i, u, v);
    const Vec<T> radius =
        hn::Sqrt(hn::Mul(splat_like(u, -2), hn::Log(tag, hn::Sub(splat_like(u, 1), u))));
    const Vec<T> angle =
        hn::Mul(hn::Sub(v, splat_like(v, 0.5)), splat_like(v, 2 * std::numbers::pi));
    hn::StoreInterleaved2(finish(hn::Mul(radius, hn::Cos(tag, angle))),
                          finish(hn::Mul(radius, hn::Sin(tag, angle))), tag, out + i);
  }
}

template <class T>
void generate_values(const GenerateJob& job, int64_t first, int64_t count, Byte* bytes) {
  const auto number = [](uint64_t bits)
                          TENON_INLINE { return as<T>(splat<hwy::MakeUnsigned<T>>(bits)); };
  const auto finish = [scale = number(job.scale), shift = number(job.shift),
                       ceiling = number(job.ceiling)](Vec<T> value) TENON_INLINE {
    return hn::Min(hn::Add(product_of(value, scale), shift), ceiling);
  };
  T* const out = reinterpret_cast<T*>(bytes);
  if constexpr (std::is_floating_point_v<T>) {
    if (job.sequence != Sequence::ramp) return write_random(job, first, count, out, finish);
  }
  const Vec<T> ramp = hn::Iota(Tag<T>(), 0);
  for (int64_t i = 0; i < count; i += lanes<T>) {
    hn::Store(finish(hn::Add(ramp, splat<T>(first + i))), Tag<T>(), out + i);
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
