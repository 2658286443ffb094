// Fills the hash table of writes.h, which starts as zeros. Each thread enters one write.

#include "writes.h"

TENON_KERNEL void tenon_last_writes(TENON_GLOBAL const uint8_t* indices,
                                    TENON_GLOBAL uint32_t* table,
                                    TENON_ARGUMENTS(IndexArguments) job) {
  const uint32_t write = item_index(job->first_group);
  if (write >= job->writes.axes.items) return;
  const uint64_t place = place_of(indices, job, write);
  const uint64_t slots = (uint64_t)1 << job->writes.table_bits;
  // Fibonacci hashing.
  uint32_t slot = (uint32_t)(place * 0x9E3779B97F4A7C15UL >> (64 - job->writes.table_bits));
  for (;; slot = (slot + 1) & (uint32_t)(slots - 1)) {
    const uint32_t held = compare_exchange(table + slot, 0U, write + 1);
    if (held == 0 || place_of(indices, job, held - 1) == place) break;
  }
  store_max(table + slot, write + 1);
  table[slots + write] = slot;
}
