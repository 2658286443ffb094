// The kernels that are compiled once for each instruction set. None needs aligned input.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "tenon/plugin/dtype.hpp"

namespace tenon::cpu {

using Byte = std::uint8_t;

inline constexpr std::int64_t cache_line = 64;

constexpr std::int64_t round_up_to_lines(std::int64_t bytes) {
  return (bytes + cache_line - 1) & -cache_line;
}

/// 0 at the start of a line.
inline std::int64_t bytes_to_next_line(const void* address) {
  return static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(address) % cache_line);
}

/// Rounded down, and 0 for 0.
constexpr int log2_of(std::int64_t value) {
  return std::max(63 - std::countl_zero(static_cast<std::uint64_t>(value)), 0);
}

/// What tells apart the dtypes that share a kernel.
struct StageArgs {
  rules::NumberFormat format{};  ///< Of the side that the kernel does not fix.
  std::uint64_t low = 0;         ///< Bounds or masks, as bits of the kernel's input type.
  std::uint64_t high = 0;
  std::array<Byte, 16> table{};
};

/// Writes `bytes`, a multiple of the vector size. With `stream`, the stores bypass the cache and
/// `out` must be aligned to a vector. Each load prefetches what lies `ahead` of it.
using StageKernel = void (*)(const Byte* in, Byte* out, std::int64_t bytes, const StageArgs& args,
                             bool stream, std::int64_t ahead);

/// Its place in a table of kernels.
constexpr std::size_t slot(DType dtype) { return static_cast<std::size_t>(dtype); }

template <class Kernel>
using DTypeTable = std::array<Kernel, dtype_count>;
using ByDType = DTypeTable<StageKernel>;

/// Indexed by log2 of a size in bytes.
template <class Kernel>
using BySize = std::array<Kernel, 4>;

/// The steps that conversions are made of. An entry is null where no step is needed or offered.
struct ConvertKernels {
  ByDType to_f32{};
  /// For sources that f32 cannot hold: rounds to odd, so that narrowing the result rounds only
  /// once.
  ByDType to_odd_f32{};
  ByDType to_f64{};
  /// Those to integers clamp to `low` and `high`. A four-bit result takes a byte.
  ByDType from_f32{};
  ByDType from_f64{};
  /// Decoder and encoder in one loop, for the pairs that are used most.
  ByDType to_f16{};
  ByDType to_bf16{};
  ByDType from_bf16{};
  StageKernel f64_to_odd_nonzero_f32 = nullptr;  ///< For f8_e8m0, to which any negative is NaN.
  BySize<ByDType> resize_integer{};              ///< [new size][source]
  ByDType clamp_integer{};
  BySize<StageKernel> replace_infinity{};  ///< With the largest finite value of `format`.
  BySize<StageKernel> to_bool{};           ///< `(code & low) | high` is not zero.
  StageKernel f64_to_c128 = nullptr;
  StageKernel unpack_nibbles = nullptr;  ///< Through `table`.
  StageKernel pack_nibbles = nullptr;
};

inline constexpr std::int64_t bytes_ahead = 2048;

/// Into the second-level cache: lines that are a power of two apart would collide in the first.
/// Unless it is inlined at once, GCC may find that it has no effect, and drop the call.
[[gnu::always_inline]] inline void prefetch(const Byte* address) {
  __builtin_prefetch(address, 0, 2);
}

/// Takes the lines from the other cores that have them, all at once, where stores would one by one.
[[gnu::always_inline]] inline void prefetch_to_write(const void* first, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += cache_line) {
#ifdef __x86_64__
    // Every x86-64 takes this instruction, but compilers do not assume so.
    asm volatile("prefetchw (%0)" : : "r"(static_cast<const Byte*>(first) + at));
#else
    __builtin_prefetch(static_cast<const Byte*>(first) + at, 1);
#endif
  }
}

[[gnu::always_inline]] inline void prefetch_range(const void* first, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += cache_line)
    prefetch(static_cast<const Byte*>(first) + at);
}

/// The nearest level that holds all of a job's data.
enum class CacheLevel { l2, l3, memory };

/// Offsets, in bytes, of the rows and columns of a tile.
struct TileOffsets {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  const std::int64_t* in_rows = nullptr;
  const std::int64_t* in_columns = nullptr;
  const std::int64_t* out_rows = nullptr;

  /// A kernel that goes along the rows prefetches so many rows ahead, and then so many bytes. The
  /// hardware needs more than a few lines in a row to start, and masked loads seem not to train it.
  std::int64_t rows_ahead = 0;
  std::int64_t bytes_ahead = 0;
  std::int64_t listed_rows = rows;  ///< `in_rows` may go on into the next tile.

  std::int64_t ahead_of(std::int64_t row) const {
    return in_rows[std::min(row + rows_ahead, listed_rows - 1)] - in_rows[row] + bytes_ahead;
  }
};

/// So many rows of `bytes` keep the memory busy.
constexpr std::int64_t rows_in_flight(std::int64_t bytes) {
  return std::min<std::int64_t>(bytes_ahead >> log2_of(bytes), 31) + 1;
}

/// Moves a tile of `unit`-byte pieces, whose output columns are `out_step` apart.
using TileKernel = void (*)(const Byte* in, Byte* out, const TileOffsets& tile, std::int64_t unit,
                            std::int64_t out_step);

/// Moves `count` pieces of `unit` bytes, one at a time.
using StepKernel = void (*)(const Byte* in, std::int64_t in_step, Byte* out, std::int64_t out_step,
                            std::int64_t count, std::int64_t unit);

/// Writes `bytes` of each row, for one element size and input step. That must be more than a
/// vector. With `stream`, whole cache lines bypass the cache.
using RowKernel = void (*)(const Byte* in, Byte* out, const TileOffsets& tile, std::int64_t bytes,
                           bool stream);

/// Between channels and planes that are `plane_step` apart. `bytes`, of each, fill a vector or
/// more.
using PlaneKernel = void (*)(const Byte* in, std::int64_t plane_step, Byte* out, std::int64_t bytes,
                             std::int64_t ahead);

inline constexpr std::int64_t no_offset = 0;
inline constexpr TileOffsets one_row{1, 0, &no_offset, nullptr, &no_offset};

/// Rows whose columns lie close together on both sides. A column is `parts` neighbouring elements
/// of the output, which are `part_step` apart in the input. Sizes and steps are in bytes.
struct ShufflePattern {
  std::int32_t element_bytes;
  std::int32_t parts;
  std::int32_t part_step;
  std::int32_t in_step;
  std::int32_t out_step;
  std::int32_t columns_at_once;
};

/// Ignores `in_columns`. Writes nothing between the columns.
using ShuffleKernel = void (*)(const Byte* in, Byte* out, const TileOffsets& tile,
                               const ShufflePattern& pattern);

/// Only the first two are there for every instruction set.
struct LayoutKernels {
  StepKernel (*step_kernel)(std::int64_t unit) = nullptr;
  TileKernel (*gather_kernel)(std::int64_t unit) = nullptr;

  std::int64_t vector_bytes = 0;
  bool has_masks = false;                           ///< Loads and stores can leave bytes out.
  std::array<BySize<RowKernel>, 6> gather_rows{};   ///< [input step in elements + 1]
  BySize<std::array<PlaneKernel, 3>> interleave{};  ///< [size][planes - 2]
  BySize<std::array<PlaneKernel, 3>> deinterleave{};
  /// For tiles whose input rows are adjacent, if `can_transpose`.
  BySize<TileKernel> transpose{};

  /// Makes up to `shuffle_bytes` of output at a time, from a window of twice that.
  ShuffleKernel shuffle = nullptr;
  std::int64_t shuffle_bytes = 0;

  bool is_lane_size(std::int64_t bytes) const {
    return vector_bytes != 0 && bytes <= 8 && (bytes & (bytes - 1)) == 0;
  }

  /// A tile needs 16 bytes each way, or with masks one way.
  bool can_transpose(std::int64_t unit, std::int64_t rows, std::int64_t columns) const {
    const auto [fewer, more] = std::minmax(rows, columns);
    return is_lane_size(unit) && more * unit >= 16 &&
           (fewer * unit >= 16 || (has_masks && fewer >= 3));
  }

  /// For `count` pieces of `unit` bytes that are `step` apart. Null if there is none.
  RowKernel row_kernel(std::int64_t unit, std::int64_t step, std::int64_t count) const {
    if (count * unit <= vector_bytes) return nullptr;
    if (step == unit) return gather_rows[2][0];
    if (unit > 8 || ((unit | step) & (unit - 1)) != 0) return nullptr;
    const std::int64_t units = step >> log2_of(unit);
    return units < -1 || units > 4 ? nullptr : gather_rows[units + 1][log2_of(unit)];
  }
};

struct AttentionKernels;
struct ComputeKernels;
struct ImageKernels;
struct ConvolutionKernels;
struct ProductKernels;
struct QuantKernels;
struct QuantizeKernels;

struct InstructionSet {
  const char* name = "scalar";
  const ConvertKernels* convert = nullptr;  ///< Null for scalar.
  const LayoutKernels* layout = nullptr;
  const ComputeKernels* compute = nullptr;
  const ProductKernels* products = nullptr;
  const QuantKernels* quant = nullptr;
  const QuantizeKernels* quantizers = nullptr;
  const AttentionKernels* attention = nullptr;
  const ImageKernels* images = nullptr;
  const ConvolutionKernels* convolution = nullptr;
};

/// For one of Highway's target bits.
const ConvertKernels* convert_kernels(std::int64_t target);
const LayoutKernels* layout_kernels(std::int64_t target);
const ComputeKernels* compute_kernels(std::int64_t target);
const ProductKernels* product_kernels(std::int64_t target);
const QuantKernels* quant_kernels(std::int64_t target);
const QuantizeKernels* quantize_kernels(std::int64_t target);
const AttentionKernels* attention_kernels(std::int64_t target);
const ImageKernels* image_kernels(std::int64_t target);
const ConvolutionKernels* convolution_kernels(std::int64_t target);

/// The one called `name` if this machine runs it, and else the best that it does.
InstructionSet choose_instruction_set(std::string_view name);

/// Orders earlier streaming stores before later stores.
void finish_streaming();

}  // namespace tenon::cpu
