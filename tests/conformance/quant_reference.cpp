#include "conformance/quant_reference.hpp"

#include <cmath>

#include "conformance/reference.hpp"

namespace tenon::test {
namespace {

using Block = const std::uint8_t*;

float f16_at(Block bytes) {
  return static_cast<float>(decode(format(DType::f16), bytes[0] + 256 * bytes[1]));
}

float times(float factor, int integer) { return factor * static_cast<float>(integer); }
int bits(int byte, int first, int count) { return byte >> first & ((1 << count) - 1); }

Weight scaled(float scale, int q, int largest_q, float min = 0) {
  return {times(scale, q) - min, times(std::fabs(scale), largest_q) + std::fabs(min)};
}

/// Of 32 values in 16 bytes.
int nibble(Block bytes, int i) { return i < 16 ? bytes[i] & 15 : bytes[i - 16] >> 4; }
int five_bits(Block bytes, int i) {
  return nibble(bytes + 4, i) + 16 * bits(bytes[i / 8], i % 8, 1);
}

/// Of 256 values in 64 bytes.
int two_bits(Block bytes, int i) { return bits(bytes[i / 128 * 32 + i % 32], i % 128 / 32 * 2, 2); }

constexpr int iq4[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

Weight q4_0(Block b, int i) { return scaled(f16_at(b), nibble(b + 2, i) - 8, 8); }
Weight q4_1(Block b, int i) { return scaled(f16_at(b), nibble(b + 4, i), 15, -f16_at(b + 2)); }
Weight q5_0(Block b, int i) { return scaled(f16_at(b), five_bits(b + 2, i) - 16, 16); }
Weight q5_1(Block b, int i) { return scaled(f16_at(b), five_bits(b + 4, i), 31, -f16_at(b + 2)); }
Weight q8_0(Block b, int i) { return scaled(f16_at(b), static_cast<std::int8_t>(b[2 + i]), 128); }
Weight iq4_nl(Block b, int i) { return scaled(f16_at(b), iq4[nibble(b + 2, i)], 127); }

Weight q2_k(Block b, int i) {
  return scaled(times(f16_at(b + 80), b[i / 16] & 15), two_bits(b + 16, i), 3,
                times(f16_at(b + 82), b[i / 16] >> 4));
}

Weight q3_k(Block b, int i) {
  const int j = i / 16;
  const int scale = bits(b[96 + j % 8], j / 8 * 4, 4) + 16 * bits(b[104 + j % 4], j / 4 * 2, 2);
  const int q = two_bits(b + 32, i) - (bits(b[i % 32], i / 32, 1) != 0 ? 0 : 4);
  return scaled(times(f16_at(b + 108), scale - 32), q, 4);
}

template <bool HasFifthBit>
Weight q4_or_5_k(Block b, int i) {
  const int j = i / 32;
  const Block s = b + 4;
  const int scale = j < 4 ? s[j] & 63 : (s[j + 4] & 15) + 16 * (s[j - 4] >> 6);
  const int min = j < 4 ? s[j + 4] & 63 : (s[j + 4] >> 4) + 16 * (s[j] >> 6);
  const int q = bits(b[(HasFifthBit ? 48 : 16) + j / 2 * 32 + i % 32], j % 2 * 4, 4) +
                (HasFifthBit ? 16 * bits(b[16 + i % 32], j, 1) : 0);
  return scaled(times(f16_at(b), scale), q, HasFifthBit ? 31 : 15, times(f16_at(b + 2), min));
}

Weight q6_k(Block b, int i) {
  const int low = bits(b[i / 128 * 64 + i % 64], i % 128 / 64 * 4, 4);
  return scaled(times(f16_at(b + 208), static_cast<std::int8_t>(b[192 + i / 16])),
                low + 16 * two_bits(b + 128, i) - 32, 32);
}

Weight iq4_xs(Block b, int i) {
  const int j = i / 32;
  const int scale = bits(b[4 + j / 2], j % 2 * 4, 4) + 16 * bits(b[2] + 256 * b[3], 2 * j, 2);
  return scaled(times(f16_at(b), scale - 32),
                iq4[nibble(b + 8 + i / 32 * std::int64_t{16}, i % 32)], 127);
}

Weight mxfp4(Block b, int i) {
  const auto twice = static_cast<int>(2 * decode(format(DType::f4_e2m1), nibble(b + 1, i)));
  return scaled(std::ldexp(1.0F, b[0] - 128), twice, 12);
}

constexpr BlockFormat all_block_formats[] = {
    {QuantFormat::q4_k, "q4_k", 256, 144, 0, 2, 0.0713, q4_or_5_k<false>},
    {QuantFormat::q8_0, "q8_0", 32, 34, 0, 1, 0.00535, q8_0},
    {QuantFormat::mxfp4, "mxfp4", 32, 17, 0, 0, 0.115, mxfp4},
    {QuantFormat::q4_0, "q4_0", 32, 18, 0, 1, 0.0859, q4_0},
    {QuantFormat::q4_1, "q4_1", 32, 20, 0, 2, 0.0782, q4_1},
    {QuantFormat::q5_0, "q5_0", 32, 22, 0, 1, 0.0427, q5_0},
    {QuantFormat::q5_1, "q5_1", 32, 24, 0, 2, 0.0378, q5_1},
    {QuantFormat::q2_k, "q2_k", 256, 84, 80, 2, 0.296, q2_k},
    {QuantFormat::q3_k, "q3_k", 256, 110, 108, 1, 0.151, q3_k},
    {QuantFormat::q5_k, "q5_k", 256, 176, 0, 2, 0.0361, q4_or_5_k<true>},
    {QuantFormat::q6_k, "q6_k", 256, 210, 208, 1, 0.0177, q6_k},
    {QuantFormat::iq4_nl, "iq4_nl", 32, 18, 0, 1, 0.0761, iq4_nl},
    {QuantFormat::iq4_xs, "iq4_xs", 256, 136, 0, 1, 0.0767, iq4_xs}};
static_assert(std::size(all_block_formats) == quant_format_count);

}  // namespace

std::vector<Weight> BlockFormat::decode_all(std::span<const std::uint8_t> blocks) const {
  std::vector<Weight> weights;
  for (std::size_t first = 0; first < blocks.size(); first += bytes) {
    for (int i = 0; i < elements; ++i) weights.push_back(decode(&blocks[first], i));
  }
  return weights;
}

std::vector<std::uint8_t> BlockFormat::draw(std::int64_t count, Random& random,
                                            bool ordinary) const {
  std::vector<std::uint8_t> blocks(count * bytes);
  for (std::uint8_t& byte : blocks) byte = static_cast<std::uint8_t>(random.bits());
  // Otherwise a quarter of the factors have an exponent at either end of its range.
  const auto exponent = [&](int usual, std::initializer_list<int> ends) {
    return static_cast<std::uint8_t>(ordinary ? usual + random.between(0, 2) : random.pick(ends));
  };
  for (std::size_t first = 0; first < blocks.size(); first += bytes) {
    if (!ordinary && !random.one_in(4)) continue;
    if (factors == 0) blocks[first] = exponent(123, {0, 1, 2, 254, 255});
    for (int i = 0; i < factors; ++i) {
      std::uint8_t* const factor = &blocks[first + factors_at + std::int64_t{2} * i];
      factor[1] = static_cast<std::uint8_t>((factor[1] & 0x83) | exponent(5, {0, 31}) << 2);
      if (ordinary || random.one_in(2)) continue;
      factor[0] = 0;  // Zero or infinity.
      factor[1] &= 0xFC;
    }
  }
  return blocks;
}

std::span<const BlockFormat> block_formats() { return all_block_formats; }

}  // namespace tenon::test
