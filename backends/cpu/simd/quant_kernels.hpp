// Products of activations, rounded to 8 bits, with quantised weights. A row of the weights makes a
// column of the output, so it is called a column here. Each lane of a vector works on one column,
// and a panel is as many columns as there are lanes.
#pragma once

#include <array>
#include <cstdint>

#include "simd/kernels.hpp"
#include "tenon/plugin/quant_format.hpp"

namespace tenon::cpu {

/// Both sides are cut into steps of this many elements. A block is one step or eight.
inline constexpr std::int64_t quant_step = 32;

/// One step of a row of activations, rounded for one format.
struct RoundedStep {
  std::int8_t codes[quant_step];
  float scale;  ///< Shared by the steps that meet one block. NaN if an activation is not finite.
  /// For each sub-block of the weights that the step meets.
  union {
    float sums[2];            ///< Of the codes, if the format has mins.
    std::int32_t offsets[2];  ///< Else what cancels the zero point of the weights' codes.
  };
};

using RoundKernel = void (*)(const Byte* in, std::int64_t steps, RoundedStep* out);

/// `out = start + activations * weights`, in f32. A result does not depend on which other rows
/// and columns are in the product. Strides count bytes.
struct QuantProduct {
  std::int64_t rows;
  std::int64_t panels;
  std::int64_t steps;
  const RoundedStep* activations;
  std::int64_t steps_per_row;  ///< From one row of `activations` to the next.
  const Byte* weights;
  std::int64_t weight_stride;  ///< From column to column, or once unpacked from panel to panel.
  const Byte* start;           ///< Null for zeros.
  std::int64_t start_stride;
  Byte* out;
  std::int64_t out_stride;
  /// Memory that is wanted next, and is prefetched evenly during the product. For a kernel that
  /// streams, it is the last part of the weights.
  const Byte* next;
  std::int64_t next_bytes;
};

using QuantProductKernel = void (*)(const QuantProduct& product);

/// For one row, and columns with no gaps. Each is cut into `segments` of whole blocks, a power of
/// two up to the lanes. They get a lane each, so that fewer columns are read at once. `scratch` is
/// aligned, and has a `RoundedStep` for each lane and step of a segment.
using SegmentsKernel = void (*)(const QuantProduct& product, std::int64_t segments, Byte* scratch);

/// For one row of at least `flat_steps` steps, and columns with no gaps. `scratch` is aligned, and
/// has `flat_length` rounded steps.
using FlatKernel = void (*)(const QuantProduct& product, Byte* scratch);

inline constexpr std::int64_t flat_steps = 16;

constexpr std::int64_t flat_period(std::int64_t steps) {
  return steps % 4 == 0 ? steps : steps % 2 == 0 ? 2 * steps : 4 * steps;
}

constexpr std::int64_t flat_length(std::int64_t steps) {
  return (flat_period(steps) + 2 * flat_steps - 1) & -flat_steps;
}

/// Makes one tile for each step of a panel. `tiles` is aligned to a vector.
using UnpackKernel = void (*)(const Byte* weights, std::int64_t stride, std::int64_t steps,
                              Byte* tiles);

/// Writes the f32 values of `count` consecutive blocks. With `stream`, the stores bypass the
/// cache and `out` must be aligned to a vector.
using DecodeKernel = void (*)(const Byte* blocks, std::int64_t count, Byte* out, bool stream);

inline constexpr std::int64_t max_streamed_rows = 4;

struct QuantFormatKernels {
  std::int64_t tile_bytes = 0;
  DTypeTable<RoundKernel> round{};
  // With the weights as they are stored, which are also what is prefetched. All may be null.
  QuantProductKernel stream_row = nullptr;
  QuantProductKernel stream_rows = nullptr;  ///< For up to `max_streamed_rows`.
  SegmentsKernel stream_segments = nullptr;
  FlatKernel stream_flat = nullptr;

  UnpackKernel unpack = nullptr;
  QuantProductKernel multiply = nullptr;  ///< With unpacked weights.
  DecodeKernel decode = nullptr;
};

struct QuantKernels {
  std::int64_t panel_columns = 0;
  std::array<QuantFormatKernels, quant_format_count> formats{};
};

}  // namespace tenon::cpu
