// Rounds activations to 8 bits. Reductions across lanes are slow, so these do a vector's worth of
// them at once.
#if defined(TENON_CPU_QUANT_ROUND_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_QUANT_ROUND_INL
#undef TENON_CPU_QUANT_ROUND_INL
#else
#define TENON_CPU_QUANT_ROUND_INL
#endif

#include <limits>

#include "simd/quant_tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

HWY_INLINE void store_low_bytes(Words words, Byte* out) {
#if HWY_TARGET == HWY_AVX3
  // Highway 1.0.3 takes four instructions.
  _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm512_maskz_cvtepi32_epi8(0xFFFF, words.raw));
#else
  const hn::Rebind<Byte, Tag<uint32_t>> bytes;
  hn::StoreU(hn::TruncateTo(bytes, words), bytes, out);
#endif
}

/// Sets the codes and the scales of whole blocks.
template <class Codec, int BlockSteps>
HWY_NOINLINE void round_blocks(const Byte* in, int64_t steps, RoundedStep* out) {
  constexpr int vectors = quant_step / lanes<float>;
  const Tag<float> tag;
  const auto read = [in](int64_t step, int v) TENON_INLINE {
    return Codec().read(in + (step * quant_step + v * lanes<float>)*Codec::size);
  };
  const auto larger = [](auto a, auto b) TENON_INLINE { return hn::Max(a, b); };
  for (int64_t first = 0; first < steps; first += lanes<float> * BlockSteps) {
    const int64_t end = std::min(first + lanes<float> * BlockSteps, steps);
    // As integers, magnitudes put NaN above infinity. The least keeps the scale normal.
    Vec<int32_t> largest[lanes<float>];
#pragma GCC unroll 1
    for (int64_t block = 0; block < lanes<float>; ++block) {
      Vec<int32_t> top = as<int32_t>(splat<float>(0x1p-119F));
      const int64_t start = first + block * BlockSteps;
      for (int64_t step = start; step < std::min(start + BlockSteps, end); ++step) {
        TENON_EACH(v, vectors) top = hn::Max(top, as<int32_t>(hn::Abs(read(step, v))));
      }
      largest[block] = top;
    }
    const Vec<float> tops = as<float>(join_neighbours(largest, lanes<float>, larger));
    HWY_ALIGN float scales[lanes<float>];
    HWY_ALIGN float inverses[lanes<float>];
    hn::Store(hn::IfThenElse(hn::IsFinite(tops), hn::Div(tops, splat<float>(127)),
                             splat<float>(std::numeric_limits<float>::quiet_NaN())),
              tag, scales);
    hn::Store(hn::Div(splat<float>(127), tops), tag, inverses);
    for (int64_t step = first; step < end; ++step) {
      const uint64_t block = static_cast<uint64_t>(step - first) / BlockSteps;
      const Vec<float> inverse = splat<float>(inverses[block]);
      out[step].scale = scales[block];
      TENON_EACH(v, vectors) {
        // Adding 1.5 * 2^23 leaves the nearest integer in the low bits. NaN gives any code.
        const Words codes =
            as<uint32_t>(hn::MulAdd(read(step, v), inverse, splat<float>(0x1.8p23F)));
        store_low_bytes(codes, reinterpret_cast<Byte*>(out[step].codes) + v * lanes<float>);
      }
    }
  }
}

/// Sets the sums or the offsets, from the codes.
template <int SubBlocks, bool HasMin>
HWY_NOINLINE void add_up_codes(RoundedStep* steps, int64_t count, int32_t zero_point) {
  constexpr int vectors = quant_step / SubBlocks / lanes<int32_t>;
  const Tag<int32_t> tag;
  const hn::Rebind<std::int8_t, Tag<int32_t>> bytes;
  for (int64_t first = 0; first < count; first += lanes<int32_t>) {
    const int64_t taken = std::min(count - first, lanes<int32_t>);
    for (int sub = 0; sub < SubBlocks; ++sub) {
      Vec<int32_t> parts[lanes<int32_t>];
      for (int64_t i = 0; i < lanes<int32_t>; ++i) {
        const std::int8_t* const codes =
            steps[first + std::min(i, taken - 1)].codes + sub * quant_step / SubBlocks;
        parts[i] = hn::Zero(tag);
        TENON_EACH(v, vectors) {
          parts[i] =
              hn::Add(parts[i], hn::PromoteTo(tag, hn::LoadU(bytes, codes + v * lanes<int32_t>)));
        }
      }
      HWY_ALIGN int32_t sums[lanes<int32_t>];
      hn::Store(join_neighbours(parts, lanes<int32_t>, add_lanes), tag, sums);
      for (int64_t i = 0; i < taken; ++i) {
        if constexpr (HasMin) {
          steps[first + i].sums[sub] = static_cast<float>(sums[i]);
        } else {
          steps[first + i].offsets[sub] = -zero_point * sums[i];
        }
      }
    }
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
