// The kernels of convolution. Channels are in the lanes, and sums are f32. They work on panels of
// `ProductKernels::panel_columns` output channels, padded to whole vectors. Offsets count bytes.
#pragma once

#include <cstdint>
#include <span>

#include "simd/kernels.hpp"

namespace tenon::cpu {

/// The cache lines that are needed next. A kernel prefetches one at each step, and so hides the
/// wait for memory. In bursts, Zen 5 drops most of them.
struct LinePrefetch {
  [[gnu::always_inline]] void advance(std::int64_t work) {
    prefetch(first + offsets[position >> fraction_bits]);
    position += work * rate;
  }

  static constexpr int fraction_bits = 24;

  const Byte* first;
  const std::int64_t* offsets;
  std::int64_t rate;  ///< Lines for each unit of work, in fixed point.
  std::int64_t position = 0;
};

/// The usual epilogue, which a kernel does in registers: `out = sums + bias + residual`, and then
/// perhaps ReLU. `out` and `residual` have one layout, and the dtype of the kernel's input.
struct FusedEpilogue {
  const Byte* bias;      ///< f32.
  const Byte* residual;  ///< May be null.
  Byte* out;
  const std::int64_t* pixel_offsets;
  bool rectifies;
};

/// A product whose left side is read where it lies, and not unfolded: segment `s` of pixel `p` is
/// `steps` values of four bytes at `input + pixel_offsets[p] + segment_offsets[s]`.
struct PatchTile {
  std::int64_t pixels;
  std::int64_t channels;
  const Byte* input;
  const std::int64_t* pixel_offsets;
  const std::int64_t* segment_offsets;
  std::int64_t segments;
  std::int64_t steps;
  const Byte* weights;  ///< [segments, steps, panel]
  Byte* sums;           ///< [pixels, panel]
  bool accumulates;
  /// Only for a whole panel. `sums` are then not written.
  const FusedEpilogue* epilogue = nullptr;
};

/// A tap of a `DepthwiseRow`, or the first of three neighbours.
struct DepthwiseTap {
  std::int64_t input;   ///< Its entry in `inputs`, for the first pixel.
  const Byte* weights;  ///< f32 [taps, channels]
};

/// One row of a depthwise convolution, for whole vectors of channels. `inputs` says where each
/// pixel's channels start. It and `sums` have room for a multiple of `depthwise_pixels`.
struct DepthwiseRow {
  std::int64_t pixels;
  std::int64_t channels;
  const Byte* const* inputs;
  std::int64_t pixel_step;                ///< In entries of `inputs`.
  std::span<const DepthwiseTap> triples;  ///< Only with a step of 1. They share their loads.
  std::span<const DepthwiseTap> singles;
  Byte* sums;                     ///< [pixels, panel]
  const FusedEpilogue* epilogue;  ///< Unless it is null, `sums` are not written.
};

/// Runs of one plane's pixels: tap `t` of run `r` is at `input + run_offsets[r] + tap_offsets[t]`.
/// The offsets and the sums have room for a multiple of `depthwise_pixels` runs.
struct PlaneTile {
  std::int64_t runs;
  std::int64_t length;  ///< At most a panel.
  const Byte* input;
  const std::int64_t* run_offsets;
  const std::int64_t* tap_offsets;
  std::int64_t taps;
  const float* weights;
  Byte* sums;  ///< [runs, panel]
};

inline constexpr std::int64_t depthwise_pixels = 8;

/// For Winograd's transforms: squares of vectors, which are taps, inputs, points or outputs.
struct Squares {
  Byte* at(std::int64_t row, std::int64_t column) const {
    return address + row * row_stride + column * column_stride;
  }
  Squares moved(std::int64_t bytes) const {
    return {address + bytes, row_stride, column_stride, stride};
  }

  Byte* address;
  std::int64_t row_stride;
  std::int64_t column_stride;
  std::int64_t stride;  ///< From one square to the next.
};

// How long transforming the weights of one step and one vector takes, in the products' units of
// work.
inline constexpr std::int64_t float_transform_work = 6;
inline constexpr std::int64_t pair_transform_work = 36;

/// Each point of F(2x2, 3x3) has a matrix of weights, for up to so many inputs. It is an odd number
/// of cache lines, so that the points do not collide in the caches.
inline constexpr std::int64_t max_pair_inputs = 64;
inline constexpr std::int64_t pair_weight_bytes = (max_pair_inputs / 2 * 4 + 1) * cache_line;

/// The products of F(4x4, 3x3), for one vector of output channels. A batch is
/// `ConvolutionKernels::batch_tiles` tiles.
struct WinogradTile {
  std::int64_t batches;
  std::int64_t inputs;  ///< Channels.
  const Byte* weights;  ///< [6, inputs, 3, lanes]: only their columns are transformed.
  const Byte* points;   ///< [6, batches, inputs / lanes, 6, tiles, lanes]
  Byte* sums;           ///< [6, batches, 6, tiles, lanes]
  bool accumulates;
};

struct ConvolutionKernels {
  using PatchKernel = void (*)(const PatchTile& tile, LinePrefetch& next);
  /// Packs the weights of one tap, whose output channels have no gaps, as `PatchTile` reads them.
  using PackKernel = void (*)(const Byte* weights, std::int64_t input_stride, std::int64_t inputs,
                              std::int64_t outputs, Byte* packed);
  using InputTransform = void (*)(const Squares& from, const Squares& to, std::int64_t count);
  /// False if an output is not finite.
  using OutputTransform = bool (*)(const Squares& from, const Squares& to, std::int64_t count);

  DTypeTable<PackKernel> pack{};
  PatchKernel patches = nullptr;
  DTypeTable<void (*)(const DepthwiseRow& row)> depthwise{};
  void (*plane)(const PlaneTile& tile) = nullptr;

  // Winograd's F(4x4, 3x3).
  std::int64_t batch_tiles = 0;
  /// Writes `WinogradTile::weights`.
  DTypeTable<void (*)(const Squares& taps, Byte* weights, std::int64_t inputs, LinePrefetch& next)>
      transform_weights{};
  InputTransform transform_inputs = nullptr;
  void (*multiply_points)(const WinogradTile& tile, LinePrefetch& next) = nullptr;
  OutputTransform transform_outputs = nullptr;

  // Where the processor multiplies two bf16 in a lane, as in `ProductKernels`. The transforms are
  // those of F(2x2, 3x3), from f32 to pairs and from f32 sums.
  PackKernel pack_pairs = nullptr;
  PatchKernel patches_of_pairs = nullptr;
  DTypeTable<void (*)(const Squares& taps, Byte* weights, std::int64_t inputs, std::int64_t outputs,
                      LinePrefetch& next)>
      transform_pair_weights{};
  InputTransform transform_pair_inputs = nullptr;
  OutputTransform transform_pair_outputs = nullptr;
};

}  // namespace tenon::cpu
