// Fills any layout. Each thread writes one packet.

TENON_KERNEL void tenon_fill(TENON_GLOBAL uint8_t* destination,
                             TENON_ARGUMENTS struct Arguments job) {
  const uint32_t item = group_index() * TENON_GROUP_SIZE + thread_index();
  if (item >= job.items) return;
  const struct Variant variant = variant_of(&job);
  const struct Element pattern = {job.pattern[0], job.pattern[1]};
  struct Packet packet;
  set_lane(&packet, 128, 0, pattern);
  set_lane(&packet, 128, 1, pattern);
  store_packet(destination, locate(&job, item).destination, bits_of(variant.to),
               variant.write_lanes, &packet);
}
