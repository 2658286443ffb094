// A converting copy whose two sides run along different axes. Each group turns one square tile in
// shared memory, so that its threads both read and write neighbouring packets. Always specialised:
// the host also defines TENON_TILE, the tile's side, and TENON_SOURCE_BITS.

#include "copy.h"

#if TENON_SOURCE_BITS > 64
typedef struct Element Cell;
TENON_FUNCTION Cell to_cell(struct Element element) { return element; }
TENON_FUNCTION struct Element from_cell(Cell cell) { return cell; }
#else
#if TENON_SOURCE_BITS > 32
typedef uint64_t Cell;
#else
typedef uint32_t Cell;  // As wide as a bank of shared memory.
#endif
TENON_FUNCTION Cell to_cell(struct Element element) { return (Cell)element.low; }
TENON_FUNCTION struct Element from_cell(Cell cell) {
  const struct Element element = {cell, 0};
  return element;
}
#endif

// A small group makes too many passes over its tile to unroll them.
#if TENON_GROUP_SIZE >= 256
#define TENON_UNROLL_PASSES _Pragma("unroll")
#else
#define TENON_UNROLL_PASSES
#endif

enum {
  reads_per_line = TENON_TILE / TENON_READ_LANES,
  writes_per_line = TENON_TILE / TENON_LANES,
};

TENON_KERNEL void tenon_transpose(TENON_GLOBAL const uint8_t* TENON_RESTRICT source,
                                  TENON_GLOBAL uint8_t* TENON_RESTRICT destination,
                                  TENON_ARGUMENTS(CopyArguments) job) {
  // The spare cell spreads a column over the banks.
  TENON_SHARED Cell tile[TENON_TILE][TENON_TILE + 1];
  const struct Conversion conversion = conversion_of(job);
  const uint32_t item = (uint32_t)job->first_group + group_index();
  const int64_t source_corner = source_of(job, item);
  const int64_t destination_corner = destination_of(job, item);
  const uint32_t band = quotient(item, job->divisors[0]);
  const uint32_t columns = job->columns - (item - band * job->divisors[0].extent) * TENON_TILE;
  const uint32_t rows =
      job->rows - (band - quotient(band, job->divisors[1]) * job->divisors[1].extent) * TENON_TILE;

  TENON_UNROLL_PASSES
  for (uint32_t first = 0; first < TENON_TILE * reads_per_line; first += TENON_GROUP_SIZE) {
    const uint32_t column = (first + thread_index()) / reads_per_line;
    const uint32_t row = (first + thread_index()) % reads_per_line * TENON_READ_LANES;
    if (column >= TENON_TILE || column >= columns || row >= rows) continue;
    const int32_t distance = (int32_t)column * (int32_t)job->source_column_stride +
                             (int32_t)row * job->source_row_stride;
    struct Packet packet;
    load_packet(source, source_corner + distance, TENON_SOURCE_BITS, TENON_READ_LANES, &packet);
    TENON_UNROLL_FIXED
    for (int32_t lane = 0; lane < TENON_READ_LANES; ++lane) {
      tile[column][row + lane] = to_cell(get_lane(&packet, TENON_SOURCE_BITS, lane));
    }
  }

  wait_for_group();

  TENON_UNROLL_PASSES
  for (uint32_t first = 0; first < TENON_TILE * writes_per_line; first += TENON_GROUP_SIZE) {
    const uint32_t row = (first + thread_index()) / writes_per_line;
    const uint32_t column = (first + thread_index()) % writes_per_line * TENON_LANES;
    if (row >= TENON_TILE || row >= rows || column >= columns) continue;
    struct Packet packet;
    TENON_UNROLL_FIXED
    for (int32_t lane = 0; lane < TENON_LANES; ++lane) {
      set_lane(&packet, TENON_SOURCE_BITS, lane, from_cell(tile[column + lane][row]));
    }
    const int32_t distance = (int32_t)row * job->destination_row_stride + (int32_t)column;
    store_converted(conversion, &packet, destination, destination_corner + distance);
  }
}
