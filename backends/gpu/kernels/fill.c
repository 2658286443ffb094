// Fills any layout. Each thread writes one packet.

TENON_KERNEL void tenon_fill(TENON_GLOBAL uint8_t* destination, const struct Arguments job) {
  const uint32_t item = group_index() * TENON_GROUP_SIZE + thread_index();
  if (item >= job.items) return;
  const struct Variant variant = variant_of(&job);
  union Packet packet;
  packet.u64[0] = packet.u64[2] = job.pattern[0];
  packet.u64[1] = packet.u64[3] = job.pattern[1];
  store_packet(destination, locate(&job, item).destination, bits_of(variant.to),
               variant.write_lanes, &packet);
}
