// A converting copy between any layouts. Each thread writes one packet, which it reads whole if the
// source allows, and else gathers.

#include "copy.h"

TENON_FUNCTION void load_lane(TENON_GLOBAL const uint8_t* memory, int64_t position, int32_t bits,
                              int32_t lane, struct Packet* packet) {
  struct Packet one;
  load_packet(memory, position, bits, 1, &one);
  set_lane(packet, bits, lane, get_lane(&one, bits, 0));
}

TENON_KERNEL void tenon_copy(TENON_GLOBAL const uint8_t* TENON_RESTRICT source,
                             TENON_GLOBAL uint8_t* TENON_RESTRICT destination,
                             TENON_ARGUMENTS(CopyArguments) job) {
  const uint32_t item = item_index(job->first_group);
  if (item >= job->items) return;
  const struct Conversion conversion = conversion_of(job);
  const int32_t bits = bits_of(conversion.from);

  struct Packet input;
#if TENON_SPANS_ROWS
  // The destination has no gaps, and the axes count elements.
  const uint32_t first = item * conversion.lanes;
  TENON_UNROLL
  for (int32_t lane = 0; lane < conversion.lanes; ++lane) {
    load_lane(source, source_of(job, first + lane), bits, lane, &input);
  }
  store_converted(conversion, &input, destination, job->destination_offset + first);
#else
  const int64_t first = source_of(job, item);
  if (TENON_FIXED(READ_LANES, 1) == conversion.lanes) {
    load_packet(source, first, bits, conversion.lanes, &input);
  } else {
    TENON_UNROLL_FIXED
    for (int32_t lane = 0; lane < conversion.lanes; ++lane) {
      load_lane(source, first + lane * job->source_column_stride, bits, lane, &input);
    }
  }
  store_converted(conversion, &input, destination, destination_of(job, item));
#endif
}
