// Gathers or scatters. Each thread moves one packet, whose elements share an index.

#include "packet.h"
#include "writes.h"

TENON_KERNEL void tenon_index(TENON_GLOBAL const uint8_t* TENON_RESTRICT source,
                              TENON_GLOBAL const uint8_t* TENON_RESTRICT indices,
                              TENON_GLOBAL const uint32_t* TENON_RESTRICT last_writes,
                              TENON_GLOBAL uint8_t* TENON_RESTRICT destination,
                              TENON_GLOBAL volatile struct BadIndex* bad,
                              TENON_ARGUMENTS(IndexArguments) job) {
  const uint32_t item = item_index(job->first_group);
  if (item >= job->axes.items) return;
  const int32_t rank = TENON_FIXED(RANK, job->axes.rank);
  const int32_t bits = TENON_FIXED(BITS, job->bits);
  const int32_t lanes = TENON_FIXED(LANES, job->lanes);

  const int64_t at = position_of(&job->axes, rank, lanes, &job->indices, item);
  const int64_t index = load_index(indices, TENON_FIXED(INDEX_BITS, job->index_bits), at);
  if (is_bad_index(index, job->extent, bad)) return;
  if (TENON_FIXED(MAY_COLLIDE, job->writes.axes.items > 1)) {
    const int64_t write = position_of(&job->axes, rank, lanes, &job->writes.numbers, item);
    if (!is_last_write(indices, last_writes, job, (uint32_t)write)) return;
  }
  const int64_t from = position_of(&job->axes, rank, lanes, &job->source, item);
  const int64_t to = position_of(&job->axes, rank, lanes, &job->destination, item);
  struct Packet packet;
  load_packet(source, from + index * job->source_step, bits, lanes, &packet);
  store_packet(destination, to + index * job->destination_step, bits, lanes, &packet);
}
