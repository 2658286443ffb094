// Packets from positions that are not multiples of their lanes. A GPU has no such access, so a
// thread loads the two aligned packets around the position, and shifts them. Its neighbours load
// the same ones, so memory is still read once.
#pragma once

#include "packet.h"

/// The aligned packet in which an operand ends. Its buffer may end there too, so no access may
/// take that packet whole.
struct Tail {
  int64_t position;
  struct Packet packet;
};

/// For shifted loads that end at least `lanes - 1` elements before the operand does.
TENON_FUNCTION struct Tail no_tail() {
  const struct Tail tail = {(int64_t)1 << 62, {{0}}};
  return tail;
}

/// `limit` is the position after the operand's last.
TENON_FUNCTION struct Tail load_tail(TENON_GLOBAL const uint8_t* memory, int64_t limit,
                                     int32_t bits, int32_t lanes) {
  struct Tail tail = {limit - (limit & (lanes - 1)), {{0}}};
  TENON_UNROLL_FIXED
  for (int32_t lane = 0; lane < lanes - 1; ++lane) {
    struct Packet one = {{0}};
    if (tail.position + lane < limit) load_packet(memory, tail.position + lane, bits, 1, &one);
    set_lane(&tail.packet, bits, lane, get_lane(&one, bits, 0));
  }
  return tail;
}

/// The elements are whole bytes. Lanes past the operand's end may hold anything, and so may all
/// unless `is_inside`. It has no branch, so several can be under way together.
TENON_FUNCTION void load_shifted(bool is_inside, TENON_GLOBAL const uint8_t* memory,
                                 const struct Tail* tail, int64_t position, int32_t bits,
                                 int32_t lanes, struct Packet* packet) {
  const int32_t skipped = (int32_t)position & (lanes - 1);
  const int64_t first = position - skipped;
  struct Packet low = tail->packet;
  struct Packet high = tail->packet;
  if (is_inside && first < tail->position) load_packet(memory, first, bits, lanes, &low);
  if (is_inside && skipped != 0 && first + lanes < tail->position) {
    load_packet(memory, first + lanes, bits, lanes, &high);
  }

  const int32_t count = (bits * lanes + 31) / 32;
  uint32_t words[16];
  TENON_UNROLL_FIXED
  for (int32_t i = 0; i < count; ++i) {
    words[i] = low.words[i];
    words[count + i] = high.words[i];
  }
  if (bits * lanes < 32) words[0] |= words[1] << bits * lanes % 32;
  // Indexing the words by a variable would take them out of the registers.
  const int32_t shift = skipped * bits;
  TENON_UNROLL_FIXED
  for (int32_t power = 2; power >= 0; --power) {
    const int32_t step = 1 << power;
    TENON_UNROLL_FIXED
    for (int32_t i = 0; i < (step < count ? count + step : 0); ++i) {
      const uint32_t kept = words[i];
      const uint32_t moved = words[i + step];
      words[i] = (shift & 32 * step) != 0 ? moved : kept;
    }
  }
  TENON_UNROLL_FIXED
  for (int32_t i = 0; i < count; ++i) {
    packet->words[i] = (uint32_t)(((uint64_t)words[i + 1] << 32 | words[i]) >> (shift & 31));
  }
}
