// Gathers or scatters. Each thread moves one packet, whose elements share an index.

TENON_KERNEL void tenon_index(TENON_GLOBAL const uint8_t* TENON_RESTRICT source,
                              TENON_GLOBAL const uint8_t* TENON_RESTRICT indices,
                              TENON_GLOBAL uint8_t* TENON_RESTRICT destination,
                              TENON_GLOBAL volatile struct BadIndex* bad,
                              TENON_ARGUMENTS struct IndexArguments job) {
  const uint32_t item = group_index() * TENON_GROUP_SIZE + thread_index();
  if (item >= job.axes.items) return;
  const int32_t rank = TENON_FIXED(RANK, job.axes.rank);
  const int32_t bits = TENON_FIXED(BITS, job.bits);
  const int32_t lanes = TENON_FIXED(LANES, job.lanes);

  const int64_t at = position_of(&job.axes, rank, lanes, &job.indices, item);
  const int64_t index = TENON_FIXED(INDEX_BITS, job.index_bits) == 32
                            ? ((TENON_GLOBAL const int32_t*)indices)[at]
                            : ((TENON_GLOBAL const int64_t*)indices)[at];
  if ((uint64_t)index >= (uint64_t)job.extent) {
    bad->index = index;
    bad->extent = job.extent;
    return;
  }
  const int64_t from = position_of(&job.axes, rank, lanes, &job.source, item);
  const int64_t to = position_of(&job.axes, rank, lanes, &job.destination, item);
  struct Packet packet;
  load_packet(source, from + index * job.source_step, bits, lanes, &packet);
  store_packet(destination, to + index * job.destination_step, bits, lanes, &packet);
}
