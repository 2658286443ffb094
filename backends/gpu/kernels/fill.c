// Fills any layout. Each thread writes one packet.

#include "copy.h"

TENON_KERNEL void tenon_fill(TENON_GLOBAL uint8_t* destination,
                             TENON_ARGUMENTS(CopyArguments) job) {
  const uint32_t item = item_index(job->first_group);
  if (item >= job->items) return;
  const struct Conversion conversion = conversion_of(job);
  const struct Element pattern = {job->pattern[0], job->pattern[1]};
  struct Packet packet;
  set_lane(&packet, 128, 0, pattern);
  set_lane(&packet, 128, 1, pattern);
  store_packet(destination, destination_of(job, item), bits_of(conversion.to), conversion.lanes,
               &packet);
}
