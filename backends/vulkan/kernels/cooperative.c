// A product of f16 by f16, summed in f32 by cooperative matrices. Each group makes one tile of the
// output. Slabs of both sides pass through shared memory, so the matrices never see a ragged edge
// or a tensor's strides. The next slab is loaded while this one is multiplied.

#include "product.h"

#ifdef TENON_GENERIC
#define TENON_LEFT_LANES 1
#define TENON_RIGHT_LANES 1
#define TENON_OUTPUT_LANES 1
#endif

// These are cooperative.glsl's.
void stage_run(bool is_right, bool runs_in_depth, int32_t line, int32_t depth, uint4 run);
void clear_sums();
void multiply_slabs(bool left_runs_in_depth, bool right_runs_in_depth);
void stage_sums();
float staged_sum(int32_t element);

/// A run is so many neighbours, in the direction in which their side runs. It fills a `uint4`.
enum { run_lanes = 8, thread_runs = TENON_TILE * TENON_SLAB_DEPTH / run_lanes / TENON_GROUP_SIZE };

struct RunStart {
  int32_t line;
  int32_t depth;
};

TENON_FUNCTION struct RunStart start_of(bool runs_in_depth, int32_t run) {
  const int32_t element = (thread_index() + run * TENON_GROUP_SIZE) * run_lanes;
  const struct RunStart in_depth = {element / TENON_SLAB_DEPTH, element % TENON_SLAB_DEPTH};
  const struct RunStart in_lines = {element % TENON_TILE, element / TENON_TILE};
  return runs_in_depth ? in_depth : in_lines;
}

/// Gives zeros outside the matrix, and from the depth `end` on.
TENON_FUNCTION void load_runs(TENON_GLOBAL const uint16_t* matrix,
                              TENON_IN_ARGUMENTS const struct MatmulOperand* operand, int32_t lanes,
                              bool runs_in_depth, int64_t first_line, int64_t first, int64_t end,
                              uint4* runs) {
  TENON_UNROLL
  for (int32_t i = 0; i < thread_runs; ++i) {
    const struct RunStart start = start_of(runs_in_depth, i);
    const int64_t line = first_line + start.line;
    const int64_t depth = first + start.depth;
    const int64_t at = line * operand->line_stride + depth * operand->depth_stride;
    const bool is_inside = line < operand->lines && depth < end;
    uint32_t words[4] = {0};
    if (lanes != run_lanes && is_inside) {
      const int64_t count = runs_in_depth ? end - depth : operand->lines - line;
      const int64_t stride = runs_in_depth ? operand->depth_stride : operand->line_stride;
      TENON_UNROLL
      for (int32_t lane = 0; lane < run_lanes; ++lane) {
        if (lane < count) words[lane / 2] |= (uint32_t)matrix[at + lane * stride] << lane % 2 * 16;
      }
    }
    const uint4 gathered = {words[0], words[1], words[2], words[3]};
    runs[i] = gathered;
    if (lanes == run_lanes && is_inside) runs[i] = *(TENON_GLOBAL const uint4*)(matrix + at);
  }
}

TENON_FUNCTION void stage_runs(bool is_right, bool runs_in_depth, const uint4* runs) {
  TENON_UNROLL
  for (int32_t i = 0; i < thread_runs; ++i) {
    const struct RunStart start = start_of(runs_in_depth, i);
    stage_run(is_right, runs_in_depth, start.line, start.depth, runs[i]);
  }
}

TENON_KERNEL void tenon_cooperative(TENON_GLOBAL const uint16_t* left,
                                    TENON_GLOBAL const uint16_t* right,
                                    TENON_GLOBAL const uint8_t* bias, TENON_GLOBAL uint8_t* output,
                                    TENON_ARGUMENTS(MatmulArguments) job) {
  const bool left_in_depth = TENON_FIXED(LEFT_RUNS_IN_DEPTH, job->left.runs_in_depth) != 0;
  const bool right_in_depth = TENON_FIXED(RIGHT_RUNS_IN_DEPTH, job->right.runs_in_depth) != 0;
  const struct DepthSplit split = depth_split_of(job, (uint32_t)group_along(&job->grid, 3));
  const int64_t first_column = group_along(&job->grid, 0) * TENON_TILE;
  const int64_t first_row = group_along(&job->grid, 1) * TENON_TILE;

  uint4 left_runs[thread_runs];
  uint4 right_runs[thread_runs];
  clear_sums();
  for (int64_t next = split.first;; next += TENON_SLAB_DEPTH) {
    load_runs(left + split.left, &job->left, TENON_LEFT_LANES, left_in_depth, first_row, next,
              split.end, left_runs);
    load_runs(right + split.right, &job->right, TENON_RIGHT_LANES, right_in_depth, first_column,
              next, split.end, right_runs);
    if (next != split.first) multiply_slabs(left_in_depth, right_in_depth);
    wait_for_group();
    if (next >= split.end) break;
    stage_runs(false, left_in_depth, left_runs);
    stage_runs(true, right_in_depth, right_runs);
    wait_for_group();
  }

  stage_sums();
  wait_for_group();
  for (int32_t i = thread_index() * TENON_OUTPUT_LANES; i < TENON_TILE * TENON_TILE;
       i += TENON_GROUP_SIZE * TENON_OUTPUT_LANES) {
    Value sums[TENON_OUTPUT_LANES];
    TENON_UNROLL
    for (int32_t lane = 0; lane < TENON_OUTPUT_LANES; ++lane) sums[lane] = staged_sum(i + lane);
    store_sums(bias, output, job, &split, first_row + i / TENON_TILE, first_column + i % TENON_TILE,
               TENON_OUTPUT_LANES, sums);
  }
}
