// The instructions on bytes that AVX-512 has from Ice Lake and Zen 4 on: VBMI, BITALG and GFNI.
// Highway 1.0.3 has no target with all of them.
#if defined(TENON_CPU_BYTE_OPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_BYTE_OPS_INL
#undef TENON_CPU_BYTE_OPS_INL
#else
#define TENON_CPU_BYTE_OPS_INL
#endif

#include <array>
#include <cstdint>

#include "simd/lanes-inl.hpp"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline bool has_byte_ops() {
  return __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512bitalg") &&
         __builtin_cpu_supports("gfni");
}

struct ByteTable {
  /// `entry(i)` is byte `i`.
  explicit constexpr ByteTable(auto entry) {
    for (int i = 0; i < 64; ++i) bytes[i] = static_cast<Byte>(entry(i));
  }

  HWY_INLINE __m512i vector() const { return _mm512_load_si512(bytes.data()); }

  alignas(64) std::array<Byte, 64> bytes{};
};

/// By the low six bits of each index.
HWY_INLINE __m512i pick_bytes(__m512i indices, __m512i source) {
  __m512i picked;
  asm("vpermb %2, %1, %0" : "=v"(picked) : "v"(indices), "v"(source));
  return picked;
}

/// The same where `mask` is set, and else the bytes of `others`.
HWY_INLINE __m512i pick_bytes_into(__m512i others, __mmask64 mask, __m512i indices,
                                   __m512i source) {
  asm("vpermb %2, %1, %0%{%3%}" : "+v"(others) : "v"(indices), "v"(source), "Yk"(mask));
  return others;
}

/// Indices from 64 on pick from `high`.
HWY_INLINE __m512i pick_bytes(__m512i indices, __m512i low, __m512i high) {
  asm("vpermt2b %2, %1, %0" : "+v"(low) : "v"(indices), "v"(high));
  return low;
}

/// For each byte, the bit at its position in the same eight bytes of `source`.
HWY_INLINE __mmask64 pick_bits(__m512i positions, __m512i source) {
  __mmask64 picked = 0;
  asm("vpshufbitqmb %1, %2, %0" : "=k"(picked) : "v"(positions), "v"(source));
  return picked;
}

/// `bits` bits of each byte, moved from bit `from` to bit `to`, in one instruction.
HWY_INLINE __m512i extract_bits(__m512i bytes, int bits, int from, int to) {
  const std::uint64_t identity = 0x0102040810204080U & ~std::uint64_t{0} << (64 - 8 * bits);
  const Vec<std::uint64_t> matrix = splat<std::uint64_t>(identity << from >> 8 * to);
  __m512i moved;
  asm("vgf2p8affineqb $0, %2, %1, %0" : "=v"(moved) : "v"(bytes), "v"(matrix.raw));
  return moved;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
