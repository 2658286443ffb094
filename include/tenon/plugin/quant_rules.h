// Decodes a block of any quantised format from the format's layout. A block is a few sub-blocks, in
// each of which `value = scale * q - min` for small integers `q`. The product is exact in f32, so
// the result has the same bits whether or not the subtraction is fused.
//
// Written in the dialect of number_rules.h. The includer also defines TENON_TABLE (before a
// constant array), TENON_GLOBAL (the address space of blocks) and float_of_bits(uint32_t).
#ifndef TENON_PLUGIN_QUANT_RULES_H
#define TENON_PLUGIN_QUANT_RULES_H

/// An array of unsigned numbers in a block. The first `run` of them are the low bits of `run`
/// consecutive bytes, and the next `run` are the next bits of the same bytes. Once those are full,
/// the following `run` bytes are used.
struct BitField {
  int32_t offset;  ///< In bytes.
  int32_t bits;    ///< 1, 2, 4 or 8, or 0 if there is no such field. 6 is for `six_bit_scale`.
  int32_t run;     ///< A power of two.
};

/// An array of integers in a block. Item `i` has the code `low[i] | high[i] << low.bits`, and is
/// `code - zero_point`.
struct PackedIntegers {
  struct BitField low;
  struct BitField high;
  /// Where it is 128, the bytes are in two's complement, and a code is a byte's `^ 0x80`.
  int32_t zero_point;
};

/// How a sub-block's scale and min come from the block's `d` and `m`, which are f16.
enum Scaling {
  scaling_block,           ///< `d` and 0.
  scaling_block_with_min,  ///< `d` and `-m`.
  scaling_power_of_two,    ///< `d` is one byte, and they are `2^(d - 128)` and 0.
  scaling_sub_block,       ///< `d * scales[i]` and 0.
  /// `d * scales[i]` and `m * scales[n + i]`, for `n` sub-blocks.
  scaling_sub_block_with_min,
  /// The same, but the 16 `scales` have the packing of `six_bit_scale`.
  scaling_six_bit_with_min
};

/// Whether a code gives `q` by its zero point, or by a row of `quant_levels`.
enum Levels { levels_linear, levels_iq4, levels_e2m1 };

struct QuantLayout {
  int32_t block_elements;  ///< 32 or 256.
  int32_t block_bytes;
  int32_t sub_block_elements;  ///< 16 or 32.
  int32_t scaling;
  int32_t d_offset;  ///< `m` follows `d`.
  int32_t levels;
  struct PackedIntegers values;
  struct PackedIntegers scales;
};

struct SubBlock {
  float scale;
  float min;
};

/// By `levels - levels_iq4` and code. The second row is twice the values of f4_e2m1.
TENON_TABLE int8_t quant_levels[2][16] = {
    {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
    {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}};

TENON_RULE bool has_min(struct QuantLayout layout) {
  return layout.scaling == scaling_block_with_min || layout.scaling == scaling_sub_block_with_min ||
         layout.scaling == scaling_six_bit_with_min;
}

/// The byte of the block that holds an item.
TENON_RULE int32_t field_byte(struct BitField field, int32_t item) {
  const int32_t place = item & (field.run - 1);
  return field.offset + ((((item - place) * field.bits) >> 3) & -field.run) + place;
}

/// The item's lowest bit in that byte.
TENON_RULE int32_t field_shift(struct BitField field, int32_t item) {
  return (int32_t)((uint32_t)item / (uint32_t)field.run) * field.bits & 7;
}

TENON_RULE int32_t read_field(struct BitField field, TENON_GLOBAL const uint8_t* block,
                              int32_t item) {
  if (field.bits == 0) return 0;
  return block[field_byte(field, item)] >> field_shift(field, item) & ((1 << field.bits) - 1);
}

TENON_RULE int32_t read_code(struct PackedIntegers integers, TENON_GLOBAL const uint8_t* block,
                             int32_t item) {
  const int32_t low = read_field(integers.low, block, item) ^ (integers.zero_point & 0x80);
  return low | read_field(integers.high, block, item) << integers.low.bits;
}

/// Of 12 bytes, 0 to 3 have the first four scales in their low six bits, and 4 to 7 the first four
/// mins. The other scales and mins have their high bits above those, and their low bits in the low
/// and the high nibbles of bytes 8 to 11. Items 0 to 7 are the scales, and 8 to 15 the mins.
TENON_RULE int32_t six_bit_scale(TENON_GLOBAL const uint8_t* bytes, int32_t item) {
  const int32_t part = item >> 3 << 2;
  const int32_t first = bytes[part + (item & 3)];
  if ((item & 4) == 0) return first & 63;
  return (bytes[8 + (item & 3)] >> part & 15) | first >> 6 << 4;
}

/// The integer that `d` or `m` is multiplied by, in a format that scales its sub-blocks.
TENON_RULE int32_t read_scale(struct QuantLayout layout, TENON_GLOBAL const uint8_t* block,
                              int32_t item) {
  if (layout.scaling == scaling_six_bit_with_min) {
    return six_bit_scale(block + layout.scales.low.offset, item);
  }
  return read_code(layout.scales, block, item) - layout.scales.zero_point;
}

TENON_RULE float read_f16(TENON_GLOBAL const uint8_t* bytes) {
  const uint32_t code = (uint32_t)bytes[0] | (uint32_t)bytes[1] << 8;
#ifdef TENON_CONVERTS_F16
  return widen_f16(code);
#else
  const uint32_t magnitude = code & 0x7FFF;
  const uint32_t exponent_step = magnitude >= 0x7C00 ? 224 : 112;
  const float value = magnitude < 0x400 ? (float)magnitude * (1.0F / 16777216.0F)
                                        : float_of_bits((magnitude << 13) + (exponent_step << 23));
  return magnitude == code ? value : -value;
#endif
}

TENON_RULE struct SubBlock decode_sub_block(struct QuantLayout layout,
                                            TENON_GLOBAL const uint8_t* block, int32_t index) {
  struct SubBlock result = {0.0F, 0.0F};
  if (layout.scaling == scaling_power_of_two) {
    const uint32_t code = block[layout.d_offset];
    result.scale = float_of_bits(code < 2 ? 0x200000U << code : (code - 1) << 23);
    return result;
  }
  result.scale = read_f16(block + layout.d_offset);
  if (has_min(layout)) result.min = read_f16(block + layout.d_offset + 2);
  if (layout.scaling == scaling_block_with_min) result.min = -result.min;
  if (layout.scales.low.bits != 0) {
    const int32_t count = layout.block_elements / layout.sub_block_elements;
    result.scale *= (float)read_scale(layout, block, index);
    if (has_min(layout)) result.min *= (float)read_scale(layout, block, count + index);
  }
  return result;
}

/// The `q` of a code, which fits in an int8_t.
TENON_RULE int32_t level_of(struct QuantLayout layout, int32_t code) {
  if (layout.levels == levels_linear) return code - layout.values.zero_point;
  return quant_levels[layout.levels - levels_iq4][code];
}

TENON_RULE int32_t decode_integer(struct QuantLayout layout, TENON_GLOBAL const uint8_t* block,
                                  int32_t element) {
  return level_of(layout, read_code(layout.values, block, element));
}

TENON_RULE float decode_value(struct QuantLayout layout, TENON_GLOBAL const uint8_t* block,
                              int32_t element) {
  const struct SubBlock sub = decode_sub_block(layout, block, element / layout.sub_block_elements);
  return sub.scale * (float)decode_integer(layout, block, element) - sub.min;
}

#endif
