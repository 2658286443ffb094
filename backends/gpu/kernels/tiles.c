// A matrix product in any float dtypes. Each group makes one tile of the output, and each of its
// threads a square of TENON_QUADS by TENON_QUADS blocks of 4 by 4. The inputs are converted on
// their way into shared memory, and the next slab is loaded while this one is multiplied.

#include "product.h"

#ifdef TENON_GENERIC
#define TENON_QUADS 1
#define TENON_LEFT_LANES 1
#define TENON_RIGHT_LANES 1
#define TENON_OUTPUT_LANES 1
#endif

enum {
  across = TENON_GROUP_SIZE < max_threads_across ? TENON_GROUP_SIZE : max_threads_across,
  down = TENON_GROUP_SIZE / across,
  side = 4 * TENON_QUADS,
  tile_rows = down * side,
  tile_columns = across * side,
};

/// Read from shared memory in one access.
struct __attribute__((aligned(16))) Quad {
  Value values[4];
};

/// How a group moves `lines` by `tile_depth` elements of one side.
struct Slab {
  int32_t lines;
  int32_t lanes;
  int32_t dtype;
  bool runs_in_depth;
};

/// Where a thread's packet starts, in the slab.
struct SlabPlace {
  int32_t line;
  int32_t depth;
};

TENON_FUNCTION struct SlabPlace place_of(struct Slab slab, int32_t staged) {
  const uint32_t element = thread_index() * slab.lanes + staged * TENON_GROUP_SIZE;
  const struct SlabPlace in_depth = {(int32_t)(element / tile_depth),
                                     (int32_t)(element % tile_depth)};
  const struct SlabPlace in_lines = {(int32_t)(element % slab.lines),
                                     (int32_t)(element / slab.lines)};
  return slab.runs_in_depth ? in_depth : in_lines;
}

TENON_FUNCTION void load_slab(struct Slab slab, TENON_GLOBAL const uint8_t* memory,
                              TENON_IN_ARGUMENTS const struct MatmulOperand* operand, int64_t start,
                              int64_t first_line, int64_t first, int64_t end, Value* staged) {
  TENON_UNROLL
  for (int32_t i = 0; i < slab.lines * tile_depth / TENON_GROUP_SIZE; i += slab.lanes) {
    const struct SlabPlace place = place_of(slab, i);
    const int64_t line = first_line + place.line;
    const int64_t depth = first + place.depth;
    load_values_if(line < operand->lines && depth < end, memory, slab.dtype,
                   start + line * operand->line_stride + depth * operand->depth_stride, slab.lanes,
                   staged + i);
  }
}

/// The tile has a spare quad after each step of depth, which spreads a line over the banks.
TENON_FUNCTION void store_slab(struct Slab slab, const Value* staged,
                               TENON_IN_SHARED struct Quad* tile) {
  TENON_UNROLL
  for (int32_t i = 0; i < slab.lines * tile_depth / TENON_GROUP_SIZE; ++i) {
    const int32_t lane = i % slab.lanes;
    const struct SlabPlace place = place_of(slab, i - lane);
    const uint32_t line = place.line + (slab.runs_in_depth ? 0 : lane);
    const uint32_t depth = place.depth + (slab.runs_in_depth ? lane : 0);
    tile[depth * (slab.lines / 4 + 1) + line / 4].values[line % 4] = staged[i];
  }
}

TENON_HEAVY_KERNEL void tenon_tiles(TENON_GLOBAL const uint8_t* TENON_RESTRICT left,
                                    TENON_GLOBAL const uint8_t* TENON_RESTRICT right,
                                    TENON_GLOBAL const uint8_t* TENON_RESTRICT bias,
                                    TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                                    TENON_ARGUMENTS(MatmulArguments) job) {
  TENON_SHARED struct Quad left_tile[tile_depth * (tile_rows / 4 + 1)];
  TENON_SHARED struct Quad right_tile[tile_depth * (tile_columns / 4 + 1)];
  const struct Slab left_slab = {tile_rows, TENON_LEFT_LANES, TENON_FIXED(LEFT, job->left.dtype),
                                 TENON_FIXED(LEFT_RUNS_IN_DEPTH, job->left.runs_in_depth) != 0};
  const struct Slab right_slab = {tile_columns, TENON_RIGHT_LANES,
                                  TENON_FIXED(RIGHT, job->right.dtype),
                                  TENON_FIXED(RIGHT_RUNS_IN_DEPTH, job->right.runs_in_depth) != 0};
  const struct DepthSplit split = depth_split_of(job, (uint32_t)group_along(&job->grid, 3));
  const int64_t first_column = group_along(&job->grid, 0) * tile_columns;
  const int64_t first_row = group_along(&job->grid, 1) * tile_rows;
  const int32_t x = thread_index() % across;
  const int32_t y = thread_index() / across;

  Value sums[side][side] = {{0}};
  Value left_staged[tile_rows * tile_depth / TENON_GROUP_SIZE];
  Value right_staged[tile_columns * tile_depth / TENON_GROUP_SIZE];
  int64_t next = split.first;
  load_slab(left_slab, left, &job->left, split.left, first_row, next, split.end, left_staged);
  load_slab(right_slab, right, &job->right, split.right, first_column, next, split.end,
            right_staged);
  do {
    store_slab(left_slab, left_staged, left_tile);
    store_slab(right_slab, right_staged, right_tile);
    wait_for_group();
    next += tile_depth;
    load_slab(left_slab, left, &job->left, split.left, first_row, next, split.end, left_staged);
    load_slab(right_slab, right, &job->right, split.right, first_column, next, split.end,
              right_staged);
    TENON_UNROLL_FIXED
    for (int32_t depth = 0; depth < tile_depth; ++depth) {
      struct Quad rows[TENON_QUADS];
      struct Quad columns[TENON_QUADS];
      TENON_UNROLL
      for (int32_t i = 0; i < TENON_QUADS; ++i) {
        rows[i] = left_tile[depth * (tile_rows / 4 + 1) + i * down + y];
        columns[i] = right_tile[depth * (tile_columns / 4 + 1) + i * across + x];
      }
      TENON_UNROLL
      for (int32_t i = 0; i < side * side; ++i) {
        const int32_t row = i / side;
        const int32_t column = i % side;
        sums[row][column] = multiply_add(rows[row / 4].values[row % 4],
                                         columns[column / 4].values[column % 4], sums[row][column]);
      }
    }
    wait_for_group();
  } while (next < split.end);

  TENON_UNROLL_FIXED
  for (int32_t i = 0; i < side * side; i += TENON_OUTPUT_LANES) {
    const int32_t row = i / side;
    const int32_t column = i % side;
    store_sums(bias, output, job, &split, first_row + (row / 4 * down + y) * 4 + row % 4,
               first_column + (column / 4 * across + x) * 4 + column % 4, TENON_OUTPUT_LANES,
               &sums[row][column]);
  }
}
