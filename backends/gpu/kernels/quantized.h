// Decodes runs of neighbouring weights, with the values of quant_rules.h. A specialised kernel
// unpacks four codes at a time from wide loads. TENON_BLOCK_ALIGNMENT, up to 16, divides the
// address of every block and of its fields of values.
#pragma once

#include "quant_rules.h"
#include "values.h"

TENON_TABLE struct QuantLayout quant_layouts[] = {TENON_QUANT_LAYOUTS};

#ifndef TENON_GENERIC

/// `count` is 8 or 16, and divides the distance from the start of a field.
TENON_FUNCTION void load_bytes(TENON_GLOBAL const uint8_t* bytes, int32_t count, uint32_t* words) {
  const int32_t width = count < TENON_BLOCK_ALIGNMENT ? count : TENON_BLOCK_ALIGNMENT;
  TENON_UNROLL
  for (int32_t at = 0; at < count; at += width) {
    struct Packet packet;
    load_packet(bytes, at, 8, width, &packet);
    TENON_UNROLL
    for (int32_t i = 0; i < (width + 3) / 4; ++i) {
      words[at / 4 + i] = (at % 4 != 0 ? words[at / 4] : 0) | packet.words[i] << at % 4 * 8;
    }
  }
}

/// `count` items of a field from `first`, one in each byte of `words`.
TENON_FUNCTION void unpack_field(struct BitField field, TENON_GLOBAL const uint8_t* block,
                                 int32_t first, int32_t count, uint32_t* words) {
  if (field.run > 1) load_bytes(block + field_byte(field, first), count, words);
  TENON_UNROLL
  for (int32_t i = 0; i < count / 4; ++i) {
    if (field.run > 1) {
      words[i] =
          words[i] >> field_shift(field, first) & (uint32_t)low_bits(field.bits) * 0x01010101U;
    } else {
      // A mask of bits. The product puts each of four in a byte of its own.
      const uint32_t four = block[field_byte(field, first) + i / 2] >> i % 2 * 4 & 15;
      words[i] = four * 0x00204081U & 0x01010101U;
    }
  }
}

/// `level_of`, as a float. A GPU converts integers at an eighth of the rate at which it adds, and
/// threads that index a constant table differently take turns.
TENON_FUNCTION float level_as_float(struct QuantLayout layout, uint32_t code) {
  if (layout.levels == levels_linear) {
    return float_of_bits(0x4B000000U | code) - (float)(0x800000 + layout.values.zero_point);
  }
  uint64_t halves[2] = {0, 0};
  TENON_UNROLL
  for (int32_t i = 0; i < 16; ++i) {
    halves[i / 8] |= (uint64_t)(level_of(layout, i) + 128) << i % 8 * 8;
  }
  const uint32_t level = (uint32_t)((code < 8 ? halves[0] : halves[1]) >> code % 8 * 8) & 255;
  return float_of_bits(0x4B000000U | level) - (float)(0x800000 + 128);
}

#endif

/// `level` times the subnormal f32 with the bits `scale`, also on a device that flushes those.
TENON_FUNCTION float times_subnormal(uint32_t scale, int32_t level) {
  const uint32_t units = scale * (uint32_t)(level < 0 ? -level : level);
  const uint32_t magnitude = units < 0x800000 ? units : bits_of_float((float)units) - (149 << 23);
  return float_of_bits(magnitude | (level < 0 ? 0x80000000U : 0));
}

/// `count` weights of a row, which is 8 or 16 and divides `first`.
TENON_FUNCTION void decode_run(int32_t format, TENON_GLOBAL const uint8_t* row, int64_t first,
                               int32_t count, float* weights) {
  const struct QuantLayout layout = quant_layouts[format];
  const int32_t block_shift = 63 - leading_zeros((uint64_t)layout.block_elements);
  TENON_GLOBAL const uint8_t* const block = row + (first >> block_shift) * layout.block_bytes;
  const int32_t start = (int32_t)first & (layout.block_elements - 1);
  const struct SubBlock sub = decode_sub_block(layout, block, start / layout.sub_block_elements);
#ifdef TENON_KEEPS_SUBNORMALS
  if (layout.scaling == scaling_power_of_two && bits_of_float(sub.scale) < 0x800000) {
    TENON_UNROLL_FIXED
    for (int32_t i = 0; i < count; ++i) {
      weights[i] =
          times_subnormal(bits_of_float(sub.scale), decode_integer(layout, block, start + i));
    }
    return;
  }
#endif
#ifdef TENON_GENERIC
  for (int32_t i = 0; i < count; ++i) {
    weights[i] = multiply_add(sub.scale, (float)decode_integer(layout, block, start + i), -sub.min);
  }
#else
  uint32_t low[4];
  uint32_t high[4] = {0, 0, 0, 0};
  unpack_field(layout.values.low, block, start, count, low);
  if (layout.values.high.bits != 0) unpack_field(layout.values.high, block, start, count, high);
  TENON_UNROLL
  for (int32_t i = 0; i < count; ++i) {
    const uint32_t signs = (uint32_t)(layout.values.zero_point & 0x80) * 0x01010101U;
    const uint32_t codes = (low[i / 4] ^ signs) | high[i / 4] << layout.values.low.bits;
    weights[i] =
        multiply_add(sub.scale, level_as_float(layout, codes >> i % 4 * 8 & 255), -sub.min);
  }
#endif
}
