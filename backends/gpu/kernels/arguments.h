// What the host passes to a copy or a fill. Both sides compile this file.
#ifndef TENON_GPU_KERNELS_ARGUMENTS_H
#define TENON_GPU_KERNELS_ARGUMENTS_H

/// A launch has at most 2^most_axes elements, and no axis of one element beside others.
enum { most_axes = 30 };

/// One step along it is one packet, or one tile. Strides count elements.
struct Axis {
  struct Divisor steps;
  int32_t source_stride;
  int32_t destination_stride;
};

/// A launch reaches no farther from its two offsets than 32 bits can count. The exception is one
/// byte of a four-bit destination, which cannot be cut: `source_column_stride` spans its sources.
struct Arguments {
  int64_t source_offset;
  int64_t destination_offset;
  int64_t source_column_stride;
  uint64_t pattern[2];  ///< Of a fill: the element, repeated.
  uint32_t items;       ///< Packets, or tiles.

  // For the generic build. See variant.h.
  int32_t from;
  int32_t to;
  int32_t clamp;
  int32_t rank;

  // In elements. Columns are neighbours in the destination, and a tile's rows in the source.
  int32_t source_row_stride;
  int32_t destination_row_stride;
  uint32_t columns;
  uint32_t rows;
  uint32_t padding;  ///< So that no compiler adds its own.

  struct Axis axes[most_axes];  ///< The fastest first.
};

#endif
