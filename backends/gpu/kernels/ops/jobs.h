// What the host passes to the kernels of the ops. Both sides compile this file. Offsets and strides
// count elements.
#ifndef TENON_GPU_KERNELS_OPS_JOBS_H
#define TENON_GPU_KERNELS_OPS_JOBS_H

enum { most_walked_axes = 8, grid_axes = 4 };

/// Items that are counted in 32 bits. An item is one or more neighbours along the first axis.
struct Axes {
  uint32_t items;
  int32_t rank;
  struct Divisor divisors[most_walked_axes];  ///< The fastest first. Past the rank, all are 1.
};

/// An operand of `Axes`. It reaches no farther from its offset than 32 bits can count.
struct Walked {
  int64_t offset;
  int32_t strides[most_walked_axes];
};

/// The box of groups that one launch has, out of a grid of any size.
struct Grid {
  int64_t first[grid_axes];
  struct Divisor divisors[grid_axes];  ///< The fastest first.
};

/// The threads of a group whose numbers differ only in bits [low_bit, high_bit) are one team.
struct Teams {
  uint32_t low_bit;
  uint32_t high_bit;
};

// The output is operand 0. With the operands' buffers, these fill the parameters of a kernel.
enum {
  most_map_operands = 25,
  most_map_constants = 24,
  most_map_strides = 76,
  most_interpreted_operands = 8,
  most_interpreted_steps = 24,
};

struct MapArguments {
  int64_t offsets[most_map_operands];
  uint64_t constants[most_map_constants];
  struct Axes axes;
  int32_t strides[most_map_strides];  ///< `axes.rank` of them for each operand in turn.
};

/// An `Instruction`. The first argument of a load is its operand, and that of a constant is its
/// place among the constants. The second of a conversion is the type of its first.
struct Step {
  uint8_t opcode;
  uint8_t type;
  uint8_t through;
  uint8_t arguments[3];
};

struct InterpreterArguments {
  struct MapArguments map;
  struct Step steps[most_interpreted_steps];
  uint8_t dtypes[most_interpreted_operands];
  int64_t step_count;
};

/// So many loads of each thread are under way together.
enum { reduced_at_once = 4 };

/// The grid's axes are blocks of kept items, and shares of the reduced ones.
struct ReduceArguments {
  struct Grid grid;
  struct Axes kept;
  struct Axes reduced;
  struct Walked input;  ///< Along `kept`.
  struct Walked along;  ///< The input, along `reduced`.
  struct Walked output;
  struct Teams teams;
  int64_t first_position;
  uint64_t count;  ///< What a mean is divided by, as bits of the type.

  // Where partial results go, unless `is_last`.
  int64_t first_partial;
  int64_t partial_item_stride;
  int64_t partial_share_stride;

  uint32_t share;  ///< Reduced items.
  int32_t reduction;
  int32_t input_dtype;
  int32_t output_dtype;
  int32_t is_first;  ///< Otherwise the input is partial results, which come with their positions.
  int32_t is_last;
};

struct RowLayout {
  int64_t count;
  int64_t length;
  int64_t input_offset;
  int64_t input_stride;
  int64_t output_offset;
  int64_t dtype;
};

/// So many bytes of the compute type are one thread's neighbours in a scan.
enum { scan_run_bytes = 32 };

/// The grid's axes are segments of a row, and blocks of rows.
struct ScanArguments {
  struct Grid grid;
  struct RowLayout rows;
  struct Teams teams;
  int64_t segment_length;
  int64_t segments;
  int64_t only_adds_up;  ///< It stores each segment's sum, and no output.
};

/// A row's candidates, in sorted runs. Each run has the best `k` of `span` neighbours.
struct Runs {
  int64_t span;
  int64_t count;
  int64_t length;  ///< The last run may be shorter.
};

enum { most_filtered = 256 };

struct TopArguments {
  struct Grid grid;
  struct RowLayout rows;
  int64_t positions_offset;
  struct Runs from;  ///< With a span of 1, it is the input itself.
  struct Runs to;    ///< With a count of 1, it is the output itself.
  int64_t ways;      ///< So many runs are merged into each.
  int64_t largest;
};

struct NormalizeArguments {
  struct Grid grid;
  struct RowLayout rows;
  struct Teams teams;
  int64_t weight_offset;
  int64_t bias_offset;
  uint64_t epsilon;      ///< As bits of the type.
  int32_t weight_dtype;  ///< Negative if it is absent.
  int32_t bias_dtype;
  int64_t normalization;
};

enum { generated_at_once = 4 };

struct GenerateArguments {
  struct Grid grid;
  int64_t count;
  int64_t offset;
  uint64_t scale;
  uint64_t shift;
  uint64_t ceiling;
  uint64_t seed;
  uint64_t counter;
  int32_t sequence;
  int32_t dtype;
};

/// Where a kernel notes an index that is out of range. There is none while `extent` is 0.
struct BadIndex {
  int64_t index;
  int64_t extent;
};

struct IndexArguments {
  struct Axes axes;
  struct Walked source;
  struct Walked destination;
  struct Walked indices;
  int64_t extent;
  int64_t source_step;  ///< For each unit of the index. One of the two is 0.
  int64_t destination_step;
  int32_t bits;
  int32_t lanes;
  int64_t index_bits;
};

/// Its lines are the rows of the left side, and the columns of the right.
struct Factor {
  struct Walked batch;
  int64_t lines;
  int64_t line_stride;
  int64_t depth_stride;
  int32_t dtype;
  int32_t runs_in_depth;  ///< That is the direction to read it in.
};

enum { tile_depth = 16, most_threads_across = 16, weight_packets = 4 };

/// The grid's axes are blocks of columns, blocks of rows, shares of the depth, and the batch. With
/// few rows, the columns run on through the batch, so that small items share a group.
struct MatmulArguments {
  struct Grid grid;
  struct Axes batch;
  struct Factor left;
  struct Factor right;
  struct Walked output;
  struct Teams teams;
  int64_t depth;
  int64_t share;  ///< Of the depth. A multiple of `tile_depth`.
  int64_t output_row_stride;
  int64_t output_column_stride;
  int64_t output_share_stride;
  int64_t bias_offset;
  int64_t bias_row_stride;
  int64_t bias_column_stride;
  int32_t output_dtype;
  int32_t bias_dtype;  ///< Negative if it is absent.
};

#endif
