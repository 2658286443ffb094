// Writes the bit fields that quant_rules.h reads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "simd/kernels.hpp"
#include "tenon/plugin/quant_format.hpp"

namespace tenon::cpu {

/// Stores the bits from `FirstBit` up of `Count` codes, as many at a time as a word holds.
template <rules::BitField Field, int Count, int FirstBit>
[[gnu::always_inline]] inline void pack_field(const Byte* codes, Byte* block) {
  constexpr int per_byte = 8 / Field.bits;
  constexpr std::uint64_t mask = 0x0101010101010101 * rules::low_bits(Field.bits);
  const auto bits_at = [&](int item, int bytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, codes + item, bytes);
    return word >> FirstBit & mask;
  };
  constexpr int width = std::min(Field.run, 8);
  for (int byte = 0; byte < Count / per_byte; byte += width) {
    const int first = byte / Field.run * Field.run * per_byte + byte % Field.run;
    std::uint64_t word = 0;
    if constexpr (Field.run == 1 && Field.bits == 1) {
      word = bits_at(first, 8) * 0x0102040810204080 >> 56;  // Gathers one bit of each byte.
    } else {
      for (int part = 0; part < per_byte; ++part) {
        word |= bits_at(first + part * Field.run, width) << part * Field.bits;
      }
    }
    if constexpr (Field.bits == 8) word ^= 0x8080808080808080;  // To two's complement.
    std::memcpy(block + Field.offset + byte, &word, width);
  }
}

template <rules::PackedIntegers Integers, int Count>
[[gnu::always_inline]] inline void pack_codes(const Byte* codes, Byte* block) {
  if constexpr (Integers.low.bits == 6) {  // The inverse of `six_bit_scale`.
    Byte* const bytes = block + Integers.low.offset;
    for (int i = 0; i < 4; ++i) {
      bytes[i] = static_cast<Byte>(codes[i] | codes[4 + i] >> 4 << 6);
      bytes[4 + i] = static_cast<Byte>(codes[8 + i] | codes[12 + i] >> 4 << 6);
      bytes[8 + i] = static_cast<Byte>((codes[4 + i] & 15) | codes[12 + i] << 4);
    }
  } else {
    static_assert((Integers.low.bits == 8) == (Integers.zero_point == 128));
    pack_field<Integers.low, Count, 0>(codes, block);
  }
  if constexpr (Integers.high.bits != 0) {
    pack_field<Integers.high, Count, Integers.low.bits>(codes, block);
  }
}

}  // namespace tenon::cpu
