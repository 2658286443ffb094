// What the host passes to the kernels. Both sides compile this file. Offsets and strides
// count elements.
#pragma once

#include "divisor.h"

enum { max_launch_rank = 8, max_copy_rank = 30, grid_axes = 4 };

/// Items that are counted in 32 bits. An item is one or more neighbours along the first axis. Where
/// a kernel allows it, the last item of that axis has fewer than the others.
struct Axes {
  uint32_t items;
  int32_t rank;
  struct Divisor divisors[max_launch_rank];  ///< The fastest first. Past the rank, all are 1.
};

/// An operand of `Axes`. Its distances from its offset fit in 32 bits.
struct StridedOperand {
  int64_t offset;
  int32_t strides[max_launch_rank];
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

/// Of a copy or a fill. An item is one packet.
struct CopyArguments {
  int64_t first_group;
  int64_t source_offset;
  int64_t destination_offset;
  /// Columns are neighbours in the destination. One byte of a four-bit destination cannot be split
  /// between launches, so this may exceed 32 bits.
  int64_t source_column_stride;
  uint64_t pattern[2];  ///< Of a fill: the element, repeated.
  uint32_t items;
  int32_t rank;
  int32_t from;
  int32_t to;
  int32_t clamp;
  int32_t lanes;

  // From item to item, the fastest axis first.
  struct Divisor divisors[max_copy_rank];
  int32_t source_strides[max_copy_rank];
  int32_t destination_strides[max_copy_rank];
};

enum { max_tile_rank = 4 };

/// The columns or the rows of a transposition: several axes that count as one, the fastest first.
struct TileSide {
  uint32_t extent;
  int32_t rank;
  struct Divisor divisors[max_tile_rank];
  int32_t source_strides[max_tile_rank];
  int32_t destination_strides[max_tile_rank];
};

/// Columns are neighbours in the destination, and rows in the source.
struct TransposeArguments {
  int64_t first_group;
  struct CopyArguments tiles;  ///< Its first two axes count tiles of columns and of rows.
  struct TileSide columns;
  struct TileSide rows;
  int64_t source_limit;
};

// The output is operand 0.
enum {
  max_map_operands = 25,
  max_map_strides = 76,
  max_interpreted_operands = 8,
  max_interpreted_steps = 24,
  max_interpreted_constants = 16,
};

#ifndef TENON_CONSTANTS
#define TENON_CONSTANTS 1
#endif

struct MapArguments {
  int64_t first_group;
  int64_t offsets[max_map_operands];
  struct Axes axes;
  int32_t strides[max_map_strides];     ///< `axes.rank` of them for each operand in turn.
  uint64_t constants[TENON_CONSTANTS];  ///< The host passes only as many as the kernel has.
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
  int64_t first_group;
  int64_t step_count;
  struct Step steps[max_interpreted_steps];
  uint8_t dtypes[max_interpreted_operands];
  struct MapArguments map;
};

/// So many loads of each thread are under way together.
enum { loads_per_step = 4 };

/// The grid's axes are blocks of kept items, and splits of the reduced ones.
struct ReduceArguments {
  struct Grid grid;
  struct Axes kept;
  struct Axes reduced;
  struct StridedOperand input;          ///< Along `kept`.
  struct StridedOperand reduced_input;  ///< Along `reduced`.
  struct StridedOperand output;
  struct Teams teams;
  uint32_t kept_length;  ///< The elements of the first axis of `kept`.
  uint32_t reduced_length;
  int64_t input_limit;  ///< The position after its last.
  int64_t first_position;
  uint64_t count;  ///< What a mean is divided by, as bits of the type.

  // Where partial results go, unless `is_last`.
  int64_t first_partial;
  int64_t partial_item_stride;
  int64_t partial_split_stride;

  int64_t lanes;  ///< In each reduced item.
  uint32_t split_items;
  int32_t reduction;
  int32_t input_dtype;
  int32_t output_dtype;
  int32_t is_first;  ///< Otherwise the input is partial results, which come with their extras.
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
  int32_t sums_only;     ///< It stores each segment's sum, and no output.
  int32_t peeled_lanes;  ///< Runs start at multiples of this in the output, not in the row.
};

/// A row's candidates, in sorted runs. Each run has the best `k` of `span` neighbours.
struct Runs {
  int64_t span;
  int64_t count;
  int64_t length;  ///< The last run may be shorter.
};

enum { max_filtered_k = 256, filter_bytes = 16 << 10 };

struct TopArguments {
  struct Grid grid;
  struct RowLayout rows;
  int64_t positions_offset;
  struct Runs from;  ///< With a span of 1, it is the input itself.
  struct Runs to;    ///< With a count of 1, it is the output itself.
  int64_t ways;      ///< So many runs are merged into each.
  int64_t largest;
};

/// A row's unaligned ends have fewer elements than this, and a team takes one with each thread.
enum { min_peeling_team = 32 };

/// A row that is split between groups takes a launch for each pass. The first two leave
/// `values_per_partial` for each segment.
enum { range_pass, sums_pass, output_pass, values_per_partial = 3 };

/// The grid's axes are segments of a row, and blocks of rows.
struct NormalizeArguments {
  struct Grid grid;
  struct RowLayout rows;
  struct Teams teams;
  int64_t weight_offset;
  int64_t bias_offset;
  uint64_t root_epsilon;  ///< As bits of the type, and with the sign of epsilon.
  int32_t weight_dtype;   ///< Negative if it is absent.
  int32_t bias_dtype;
  int32_t lanes;
  int32_t packets;  ///< That a thread takes at each step.
  int32_t normalization;
  int32_t is_peeled;
  int64_t segment_length;
  int32_t segments;
  int32_t pass;
};

enum { generated_per_thread = 4 };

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

/// The writes of a scatter that may collide. With fewer than two, none do.
struct Writes {
  struct Axes axes;
  struct StridedOperand destination;
  struct StridedOperand indices;
  struct StridedOperand numbers;  ///< Along the scatter's own axes: the write of each item.
  int64_t table_bits;             ///< 0 if there is no hash table.
};

struct IndexArguments {
  int64_t first_group;
  struct Axes axes;
  struct StridedOperand source;
  struct StridedOperand destination;
  struct StridedOperand indices;
  struct Writes writes;
  int64_t extent;
  int64_t source_step;  ///< For each unit of the index. One of the two is 0.
  int64_t destination_step;
  int32_t bits;
  int32_t lanes;
  int64_t index_bits;
};

/// Its lines are the rows of the left side, and the columns of the right.
struct MatmulOperand {
  struct StridedOperand batch;
  int64_t lines;
  int64_t line_stride;
  int64_t depth_stride;
  int64_t limit;  ///< The position after its last.
  int32_t dtype;
  int32_t runs_in_depth;  ///< That is the direction to read it in.
};

enum { tile_depth = 16, max_threads_across = 16, weight_packets = 4, quantized_lanes = 16 };

/// The grid's axes are blocks of columns, blocks of rows, splits of the depth, and the batch. With
/// few rows, the columns run on through the batch, so that small items share a group.
struct MatmulArguments {
  struct Grid grid;
  struct Axes batch;
  struct MatmulOperand left;
  struct MatmulOperand right;
  struct StridedOperand output;
  struct StridedOperand bias;
  struct Teams teams;
  int64_t depth;
  int64_t split_depth;  ///< A multiple of `tile_depth`.
  int64_t step_depths;  ///< With few rows: the neighbouring depths that a thread takes.
  int64_t output_row_stride;
  int64_t output_column_stride;
  int64_t output_split_stride;
  int64_t format;  ///< Of quantised weights, whose strides count bytes.
  int64_t bias_row_stride;
  int64_t bias_column_stride;
  int32_t output_dtype;
  int32_t bias_dtype;  ///< Negative if it is absent.
};

enum { dequantized_per_thread = 8 };

/// The grid's axes are stretches of a row, and blocks of rows.
struct DequantizeArguments {
  struct Grid grid;
  struct RowLayout rows;  ///< The input's offset and stride count bytes.
  struct Teams teams;
  int64_t input_rows;
  int64_t indices_offset;
  int32_t index_bits;  ///< 0 if there are no indices.
  int32_t format;
};

struct AttentionOperand {
  struct StridedOperand batch;
  int64_t head_stride;
  int64_t row_stride;
  int64_t column_stride;
  int64_t dtype;  ///< Negative if it is absent.
};

enum { attention_rows = 4, attention_keys = 4, attention_columns = 8 };

/// A row is a query of one head, numbered `query * group + head`. The grid's axes are blocks of
/// teams, which run through the rows, the splits and the batch, and blocks of the values' columns.
struct AttentionArguments {
  struct Grid grid;
  struct Axes batch;
  struct AttentionOperand query;
  struct AttentionOperand key;
  struct AttentionOperand value;
  struct AttentionOperand mask;
  struct AttentionOperand output;
  struct Teams teams;
  int64_t group;
  int64_t rows;
  int64_t keys;
  int64_t features;
  int64_t value_features;
  int64_t splits;
  int64_t window;
  int64_t past;
  int64_t past_bits;  ///< Unless it is 0, `past` is read from the device.
  int64_t past_offset;
  int64_t max_past;
  float scale;
  float softcap;
};

struct RopeOperand {
  struct StridedOperand pairs;
  int64_t member_stride;  ///< From the first of a pair to the second.
  int64_t row_stride;
  int64_t dtype;  ///< Negative if it is absent.
};

enum { rope_rows = 8 };

/// The rows or the columns of a resampling.
struct ResampleAxis {
  int64_t stride;
  int64_t tap_stride;
  int64_t ranges;  ///< The offset of its table, as is `weights`.
  int64_t weights;
  int64_t weight_row_stride;
  int64_t weight_tap_stride;
  struct Divisor outputs;
};

/// An item is one output.
struct ResampleArguments {
  int64_t first_group;
  int64_t input_offset;
  int64_t output_offset;
  int64_t plane_stride;
  struct ResampleAxis rows;
  struct ResampleAxis columns;
  struct Divisor depth;
  uint32_t items;
  int32_t dtype;
  int32_t weighs;
  int32_t rounds;  ///< To a whole number.
};

/// The grid's axes are blocks of pairs, and blocks of the `rows` that share their positions.
struct RopeArguments {
  struct Grid grid;
  struct Axes axes;
  struct RopeOperand input;
  struct RopeOperand output;
  struct RopeOperand positions;
  struct RopeOperand frequencies;  ///< If they are absent, it counts the pairs.
  int64_t rows;
  uint64_t ratio;  ///< Of each frequency to the one before, as a 64-bit fraction.
};
