// The kernels of the ops, which every instruction set has. Tables are indexed by `slot`, and are
// null for dtypes that must be converted first. Strides count bytes, and nothing need be aligned.
#pragma once

#include <array>
#include <cstdint>

#include "simd/kernels.hpp"
#include "tenon/plugin/compute.hpp"
#include "tenon/plugin/fused_matmul.hpp"

namespace tenon::cpu {

// ---- Elementwise programs run on an interpreter whose one accumulator is several vectors.

/// Where values are. Element `i` is at `address + i * step`; with no step, the slot holds
/// `block_bytes`, which the interpreter uses for every block of elements.
struct Slot {
  Byte* address;
  std::int64_t step;
  std::int64_t row_step = 0;
};

inline constexpr std::int64_t block_bytes = 512;

/// Besides these, an opcode is an action on the accumulator and its slots.
enum Action : std::int16_t {
  load_f16 = opcode_count,
  load_bf16,
  add_f16,
  add_bf16,
  multiply_f16,
  multiply_bf16,
  subtract_from_slot,
  divide_slot,
  store_as_is,
  store_f16,
  store_bf16,
  store_bool,  ///< From f32 or i32.
};

constexpr Action action_of(Opcode opcode) { return static_cast<Action>(opcode); }

struct Step {
  Action action;
  std::int16_t slot;
  std::int16_t other_slot;
};

/// Steps to run on `rows` of `count` elements. A kernel may move the slots from row to row.
struct MapPass {
  const Step* steps;
  const Step* end;
  Slot* slots;
  int operands;  ///< The first slots: the output, and then the inputs.
  std::int64_t rows;
  std::int64_t count;
  std::int64_t ahead = 0;   ///< How far past what it reads of the inputs to prefetch, if at all.
  bool stream = false;      ///< The last step bypasses the cache, to an aligned address.
  bool may_repeat = false;  ///< No step reads the result, so an element may be computed twice.
};

using MapKernel = void (*)(const MapPass& pass);

/// Gives the kernel that suits these steps.
using MapKernelChooser = MapKernel (*)(const Step* steps, const Step* end);

/// Repeats the element at `value` over `bytes`, a multiple of `block_bytes`.
using RepeatKernel = void (*)(const Byte* value, Byte* out, std::int64_t bytes);

// ---- Reductions.

constexpr bool is_sum(Reduction reduction) {
  return reduction == Reduction::sum || reduction == Reduction::mean;
}

/// `lines` runs of `length` elements. The results are of the compute type.
struct FoldTile {
  const Byte* in;
  std::int64_t stride;
  std::int64_t lines;
  std::int64_t length;
  Byte* values;
  std::int64_t* positions;  ///< Within the tile. Null unless they are wanted.
  Reduction reduction;
  std::int64_t ahead = 0;  ///< How far past what it reads to prefetch, if at all.
};

/// The longest lines that `fold_across` takes.
inline constexpr std::int64_t max_fold_width = 2048;

/// How many lines it reads side by side while it prefetches. Else it reads twice as many.
inline constexpr std::int64_t prefetched_fold_lines = 4;

using FoldKernel = void (*)(const FoldTile& tile);

/// The first position, or `count`, whose value comes before `threshold` in the order of `top`.
using SearchKernel = std::int64_t (*)(const Byte* in, std::int64_t count, const Byte* threshold,
                                      bool largest);

/// The positions of a row's best `k`, in the order of `top`. False if too many values tie. `length`
/// fits in 31 bits.
using TopSmallKKernel = bool (*)(const Byte* in, std::int64_t length, std::int64_t k, bool largest,
                                 std::int64_t* positions);

inline constexpr std::int64_t max_small_k = 64;

/// The greatest of `count` indices, taken as unsigned.
using LargestIndexKernel = std::uint64_t (*)(const Byte* in, std::int64_t count);

// ---- Whole rows.

struct RowBlock {
  const Byte* in;
  std::int64_t stride;
  Byte* out;
  std::int64_t count;
  std::int64_t length;
  bool stream = false;
  // For normalizing: one row each, of the compute type.
  const Byte* weight = nullptr;
  const Byte* bias = nullptr;
  Byte* scratch = nullptr;  ///< For softmax, a row rounded up to whole cache lines.
  double epsilon = 0;
};

using RowsKernel = void (*)(const RowBlock& rows);

/// Writes values of the job's type from position `first`, a multiple of `generate_block`, as
/// `count` is. `out` is aligned.
using GenerateKernel = void (*)(const GenerateJob& job, std::int64_t first, std::int64_t count,
                                Byte* out);

inline constexpr std::int64_t generate_block = 32;

struct ComputeKernels {
  std::int64_t f32_lanes = 0;
  DTypeTable<MapKernelChooser> map{};
  DTypeTable<RepeatKernel> repeat{};
  DTypeTable<FoldKernel> fold_along{};   ///< One result for each line.
  DTypeTable<FoldKernel> fold_across{};  ///< One for each position in a line.
  DTypeTable<SearchKernel> search{};
  DTypeTable<TopSmallKKernel> top_small_k{};
  DTypeTable<LargestIndexKernel> largest_index{};
  DTypeTable<RowsKernel> scan{};
  DTypeTable<RowsKernel> softmax{};
  DTypeTable<RowsKernel> log_softmax{};
  DTypeTable<RowsKernel> layer_norm{};
  DTypeTable<RowsKernel> rms_norm{};
  DTypeTable<GenerateKernel> generate{};
};

// ---- Matrix products.

/// `out = start + left * right`. All but `right` are of the compute type, with contiguous rows.
struct ProductTile {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  const Byte* left;
  std::int64_t left_stride;
  const Byte* right;
  std::int64_t right_stride;  ///< From one of its contiguous runs to the next.
  std::int64_t panel_stride;  ///< From one panel of columns to the next, if its rows are the runs.
  std::int64_t ahead;         ///< How far past what is read of `right` to fetch.
  DType right_dtype;
  const Byte* start;  ///< Null for zeros.
  std::int64_t start_stride;
  Byte* out;
  std::int64_t out_stride;
};

using ProductKernel = void (*)(const ProductTile& tile);

/// `sums = left * right`, where both sides have one dtype and the columns of `right` are runs.
struct FewRowsTile {
  std::int64_t rows;  ///< A multiple of half the f32 lanes.
  std::int64_t columns;
  std::int64_t steps;
  /// Of a row or a column: 8, or 16 if that makes the rows two vectors. One has too few sums to
  /// hide the latency of a multiplication.
  std::int64_t step_bytes;
  std::int64_t first_step_bytes;  ///< The rest of that step is zeros in `left`.
  const Byte* left;               ///< [steps, rows, step_bytes]
  const Byte* right;
  std::int64_t right_stride;
  Byte* sums;  ///< f32, with room for a multiple of 8 columns.
  std::int64_t sums_stride;
};

/// The dtypes that the kernels of epilogues and convolutions take as they are stored.
constexpr bool is_kernel_float(DType dtype) {
  return dtype == DType::f32 || dtype == DType::bf16 || dtype == DType::f16;
}

/// Of a dtype that `is_kernel_float`, with no gaps in a row.
struct FloatRows {
  Byte* address;
  std::int64_t stride;
  DType dtype;
};

/// `out = activation(sums + addends)`. An addend with no address is absent.
struct EpilogueTile {
  std::int64_t rows;
  std::int64_t columns;
  const Byte* sums;  ///< f32.
  std::int64_t sums_stride;
  FloatRows addends[2];
  Activation activation;
  FloatRows out;
};

struct ProductKernels {
  std::array<std::int64_t, 2> panel_columns{};  ///< For f32 and f64.
  DTypeTable<ProductKernel> by_rows{};          ///< For a `right` whose rows are runs.
  DTypeTable<ProductKernel> by_columns{};       ///< For one whose columns are.
  // For bf16 on both sides, where the processor multiplies two to a lane. Subnormals count as 0.
  ProductKernel pairs_by_rows = nullptr;  ///< A row of its `right` has two rows, interleaved.
  ProductKernel pairs_by_columns = nullptr;
  DTypeTable<void (*)(const FewRowsTile& tile)> few_rows{};
  void (*finish)(const EpilogueTile& tile) = nullptr;
};

}  // namespace tenon::cpu
