// A converting copy whose two sides run along different axes. Each group turns one square tile in
// shared memory, so that its threads both read and write neighbouring packets. Always specialised:
// the host also defines TENON_TILE, the tile's side, and TENON_SOURCE_BITS.
//
// With TENON_SHIFTED, the source's packets are not aligned. With TENON_PEELED, the destination's
// rows are not: tiles then overlap by a packet, and each row stores those that are aligned for it.

#include "copy.h"
#include "shifted.h"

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
  overlap = TENON_PEELED ? TENON_LANES : 0,
  read_passes = (TENON_TILE * reads_per_line + TENON_GROUP_SIZE - 1) / TENON_GROUP_SIZE,
  reads_together = read_passes < 16 ? read_passes : 16,
};

TENON_FUNCTION int32_t source_distance(TENON_IN_ARGUMENTS const struct TileSide* side, int32_t rank,
                                       uint32_t index) {
  return distance_to(side->divisors, rank, 1, side->source_strides, index);
}

TENON_FUNCTION int32_t destination_distance(TENON_IN_ARGUMENTS const struct TileSide* side,
                                            int32_t rank, uint32_t index) {
  return distance_to(side->divisors, rank, 1, side->destination_strides, index);
}

TENON_KERNEL void tenon_transpose(TENON_GLOBAL const uint8_t* TENON_RESTRICT source,
                                  TENON_GLOBAL uint8_t* TENON_RESTRICT destination,
                                  TENON_ARGUMENTS(TransposeArguments) job) {
  // The spare cell spreads a column over the banks.
  TENON_SHARED Cell tile[TENON_TILE][TENON_TILE + 1];
  const struct Conversion conversion = conversion_of(&job->tiles);
  const uint32_t item = (uint32_t)job->first_group + group_index();
  const int64_t source_corner = source_of(&job->tiles, item);
  const int64_t destination_corner = destination_of(&job->tiles, item);
  const struct Divisor across = job->tiles.divisors[0];
  const struct Divisor down = job->tiles.divisors[1];
  const uint32_t band = quotient(item, across);
  // Columns before the first wrap around, and so count as past the last.
  const uint32_t first_column = (item - band * across.extent) * (TENON_TILE - overlap) - overlap;
  const uint32_t first_row = (band - quotient(band, down) * down.extent) * TENON_TILE;
#if TENON_SHIFTED
  const struct Tail tail =
      load_tail(source, job->source_limit, TENON_SOURCE_BITS, TENON_READ_LANES);
#endif

  for (uint32_t done = 0; done < read_passes; done += reads_together) {
    // With no branch, all the loads are issued together. Those past an end repeat the first.
    struct Packet packets[reads_together];
    TENON_UNROLL
    for (uint32_t i = 0; i < reads_together; ++i) {
      const uint32_t read = (done + i) * TENON_GROUP_SIZE + thread_index();
      const uint32_t column = first_column + read / reads_per_line;
      const uint32_t row = first_row + read % reads_per_line * TENON_READ_LANES;
      const int32_t distance =
          source_distance(&job->columns, TENON_COLUMN_RANK,
                          column < job->columns.extent ? column : 0) +
          source_distance(&job->rows, TENON_ROW_RANK, row < job->rows.extent ? row : 0);
#if TENON_SHIFTED
      load_shifted(true, source, &tail, source_corner + distance, TENON_SOURCE_BITS,
                   TENON_READ_LANES, &packets[i]);
#else
      load_packet(source, source_corner + distance, TENON_SOURCE_BITS, TENON_READ_LANES,
                  &packets[i]);
#endif
    }
    TENON_UNROLL
    for (uint32_t i = 0; i < reads_together; ++i) {
      const uint32_t read = (done + i) * TENON_GROUP_SIZE + thread_index();
      if (TENON_GROUP_SIZE > TENON_TILE * reads_per_line && read >= TENON_TILE * reads_per_line) {
        continue;
      }
      TENON_UNROLL
      for (int32_t lane = 0; lane < TENON_READ_LANES; ++lane) {
        tile[read / reads_per_line][read % reads_per_line * TENON_READ_LANES + lane] =
            to_cell(get_lane(&packets[i], TENON_SOURCE_BITS, lane));
      }
    }
  }

  wait_for_group();

  TENON_UNROLL_PASSES
  for (uint32_t first = 0; first < TENON_TILE * writes_per_line; first += TENON_GROUP_SIZE) {
    const uint32_t row = (first + thread_index()) / writes_per_line;
    uint32_t line = (first + thread_index()) % writes_per_line * TENON_LANES;
    if (row >= TENON_TILE || first_row + row >= job->rows.extent) continue;
    const int64_t start =
        destination_corner + destination_distance(&job->rows, TENON_ROW_RANK, first_row + row);
    struct Packet packet;
#if TENON_PEELED
    if (line < overlap) continue;
    line -= (uint32_t)start & (TENON_LANES - 1);
    if (first_column + line > job->columns.extent - TENON_LANES) {
      const struct Conversion single = {conversion.from, conversion.to, conversion.clamp, 1};
      for (uint32_t end = line + TENON_LANES; line < end; ++line) {
        if (first_column + line >= job->columns.extent) continue;
        set_lane(&packet, TENON_SOURCE_BITS, 0, from_cell(tile[line][row]));
        store_converted(single, &packet, destination, start + (first_column + line));
      }
      continue;
    }
#else
    if (first_column + line >= job->columns.extent) continue;
#endif
    TENON_UNROLL
    for (int32_t lane = 0; lane < TENON_LANES; ++lane) {
      set_lane(&packet, TENON_SOURCE_BITS, lane, from_cell(tile[line + lane][row]));
    }
    store_converted(
        conversion, &packet, destination,
        start + destination_distance(&job->columns, TENON_COLUMN_RANK, first_column + line));
  }
}
