// Finds which of a scatter's writes to one place is the last, so that it alone is made. With many
// writes, a hash table with linear probing holds 1 + the number of the last write to each place.
#pragma once

#include "indexing.h"

TENON_FUNCTION uint64_t place_of(TENON_GLOBAL const uint8_t* indices,
                                 const struct IndexArguments* job, uint32_t write) {
  const struct Axes* const axes = &job->writes.axes;
  const int64_t at = position_of(axes, axes->rank, 1, &job->writes.indices, write);
  return position_of(axes, axes->rank, 1, &job->writes.destination, write) +
         (uint64_t)load_index(indices, job->index_bits, at) * job->destination_step;
}

/// Fibonacci hashing.
TENON_FUNCTION uint32_t first_slot(const struct IndexArguments* job, uint64_t place) {
  return (uint32_t)(place * 0x9E3779B97F4A7C15UL >> (64 - job->writes.table_bits));
}

TENON_FUNCTION uint32_t next_slot(const struct IndexArguments* job, uint32_t slot) {
  return (slot + 1) & (uint32_t)low_bits((int32_t)job->writes.table_bits);
}

TENON_FUNCTION bool is_last_write(TENON_GLOBAL const uint8_t* indices,
                                  TENON_GLOBAL const uint32_t* table,
                                  const struct IndexArguments* job, uint32_t write) {
  const uint64_t place = place_of(indices, job, write);
  if (job->writes.table_bits == 0) {
    for (uint32_t later = write + 1; later < job->writes.axes.items; ++later) {
      if (place_of(indices, job, later) == place) return false;
    }
    return true;
  }
  uint32_t slot = first_slot(job, place);
  while (table[slot] != 0 && place_of(indices, job, table[slot] - 1) != place) {
    slot = next_slot(job, slot);
  }
  return table[slot] == write + 1;
}
