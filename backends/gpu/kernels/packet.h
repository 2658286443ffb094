// Neighbouring elements, which one thread moves in accesses of up to 16 bytes.
#pragma once

#include "dtypes.h"

/// The bits of one element. Only the widest dtype uses `high`.
struct Element {
  uint64_t low;
  uint64_t high;
};

enum { max_packet_lanes = 32 };

/// Not a union of types, from which compilers make 128-bit integers that some drivers lack.
struct Packet {
  uint32_t words[8];
};

TENON_FUNCTION struct Element get_lane(const struct Packet* packet, int32_t bits, int32_t lane) {
  const uint32_t* const words = packet->words + lane * bits / 32;
  struct Element element = {words[0], 0};
  if (bits < 32) element.low = (words[0] >> (lane * bits % 32)) & (uint32_t)low_bits(bits);
  if (bits > 32) element.low |= (uint64_t)words[1] << 32;
  if (bits > 64) element.high = words[2] | (uint64_t)words[3] << 32;
  return element;
}

/// Lanes must be set in rising order.
TENON_FUNCTION void set_lane(struct Packet* packet, int32_t bits, int32_t lane,
                             struct Element element) {
  uint32_t* const words = packet->words + lane * bits / 32;
  const int32_t shift = lane * bits % 32;
  words[0] = (shift != 0 ? words[0] : 0) | (uint32_t)element.low << shift;
  if (bits > 32) words[1] = (uint32_t)(element.low >> 32);
  if (bits > 64) {
    words[2] = (uint32_t)element.high;
    words[3] = (uint32_t)(element.high >> 32);
  }
}

TENON_FUNCTION int64_t byte_of(int64_t position, int32_t bits) {
  return bits == 4 ? position >> 1 : position * (bits / 8);
}

TENON_FUNCTION void load_words(TENON_GLOBAL const uint8_t* at, uint32_t* words) {
  const uint4 value = *(TENON_GLOBAL const uint4*)at;
  words[0] = value.x;
  words[1] = value.y;
  words[2] = value.z;
  words[3] = value.w;
}

TENON_FUNCTION void store_words(TENON_GLOBAL uint8_t* at, const uint32_t* words) {
  const uint4 value = {words[0], words[1], words[2], words[3]};
  *(TENON_GLOBAL uint4*)at = value;
}

/// `position` is a multiple of `lanes`.
TENON_FUNCTION void load_packet(TENON_GLOBAL const uint8_t* memory, int64_t position, int32_t bits,
                                int32_t lanes, struct Packet* packet) {
  TENON_GLOBAL const uint8_t* const at = memory + byte_of(position, bits);
  switch (bits * lanes) {
    case 4: packet->words[0] = (*at >> (position & 1) * 4) & 15; break;
    case 8: packet->words[0] = *at; break;
    case 16: packet->words[0] = *(TENON_GLOBAL const uint16_t*)at; break;
    case 32: packet->words[0] = *(TENON_GLOBAL const uint32_t*)at; break;
    case 64: {
      const struct Element whole = {*(TENON_GLOBAL const uint64_t*)at, 0};
      set_lane(packet, 64, 0, whole);
      break;
    }
    default:
      load_words(at, packet->words);
      if (bits * lanes > 128) load_words(at + 16, packet->words + 4);
  }
}

/// `position` is a multiple of `lanes`, and the lanes are whole bytes.
TENON_FUNCTION void store_packet(TENON_GLOBAL uint8_t* memory, int64_t position, int32_t bits,
                                 int32_t lanes, const struct Packet* packet) {
  TENON_GLOBAL uint8_t* const at = memory + byte_of(position, bits);
  switch (bits * lanes) {
    case 8: *at = (uint8_t)packet->words[0]; break;
    case 16: *(TENON_GLOBAL uint16_t*)at = (uint16_t)packet->words[0]; break;
    case 32: *(TENON_GLOBAL uint32_t*)at = packet->words[0]; break;
    case 64: *(TENON_GLOBAL uint64_t*)at = get_lane(packet, 64, 0).low; break;
    default:
      store_words(at, packet->words);
      if (bits * lanes > 128) store_words(at + 16, packet->words + 4);
  }
}
