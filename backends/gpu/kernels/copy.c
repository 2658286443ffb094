// A converting copy between any layouts. Each thread writes one packet, which it reads whole if the
// source allows, and else gathers.

TENON_FUNCTION void load_lane(TENON_GLOBAL const uint8_t* memory, int64_t position, int32_t bits,
                              int32_t lane, struct Packet* packet) {
  struct Packet one;
  load_packet(memory, position, bits, 1, &one);
  set_lane(packet, bits, lane, get_lane(&one, bits, 0));
}

TENON_KERNEL void tenon_copy(TENON_GLOBAL const uint8_t* TENON_RESTRICT source,
                             TENON_GLOBAL uint8_t* TENON_RESTRICT destination,
                             TENON_ARGUMENTS struct Arguments job) {
  const uint32_t item = group_index() * TENON_GROUP_SIZE + thread_index();
  if (item >= job.items) return;
  const struct Variant variant = variant_of(&job);
  const int32_t bits = bits_of(variant.from);

  struct Packet input;
#ifdef TENON_SPANS_ROWS
  const uint32_t first = item * variant.write_lanes;
  TENON_EACH_LANE
  for (int32_t lane = 0; lane < variant.write_lanes; ++lane) {
    load_lane(source, locate(&job, first + lane).source, bits, lane, &input);
  }
  store_converted(variant, &input, destination, job.destination_offset + first);
#else
  const struct Place place = locate(&job, item);
  if (variant.read_lanes == variant.write_lanes) {
    load_packet(source, place.source, bits, variant.read_lanes, &input);
  } else {
    TENON_EACH_LANE
    for (int32_t lane = 0; lane < variant.write_lanes; ++lane) {
      load_lane(source, place.source + lane * job.source_column_stride, bits, lane, &input);
    }
  }
  store_converted(variant, &input, destination, place.destination);
#endif
}
