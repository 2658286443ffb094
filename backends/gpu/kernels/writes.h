// Finds which of a scatter's writes to one place is the last, so that it alone is made. With many
// writes, a hash table with linear probing holds 1 + the number of the last write to each place.
// After the table comes the slot of each write.
#pragma once

#include "indexing.h"

TENON_FUNCTION uint64_t place_of(TENON_GLOBAL const uint8_t* indices,
                                 TENON_IN_ARGUMENTS const struct IndexArguments* job,
                                 uint32_t write) {
  TENON_IN_ARGUMENTS const struct Axes* const axes = &job->writes.axes;
  const int64_t at = position_of(axes, axes->rank, 1, &job->writes.indices, write);
  return position_of(axes, axes->rank, 1, &job->writes.destination, write) +
         (uint64_t)load_index(indices, job->index_bits, at) * job->destination_step;
}

TENON_FUNCTION bool is_last_write(TENON_GLOBAL const uint8_t* indices,
                                  TENON_GLOBAL const uint32_t* table,
                                  TENON_IN_ARGUMENTS const struct IndexArguments* job,
                                  uint32_t write) {
  if (job->writes.table_bits != 0) {
    return table[table[((uint64_t)1 << job->writes.table_bits) + write]] == write + 1;
  }
  const uint64_t place = place_of(indices, job, write);
  for (uint32_t later = write + 1; later < job->writes.axes.items; ++later) {
    if (place_of(indices, job, later) == place) return false;
  }
  return true;
}
