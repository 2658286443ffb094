// The two forms of Winograd's algorithm. Each has its own buffers for the transformed weights,
// tiles and sums, and its own way to multiply them. Sums are kept panel by panel.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "convolution/operands.hpp"

namespace tenon::cpu {

/// The taps of a `WeightBlock`, as squares for one input channel after another.
struct StoredTaps {
  Squares squares;
  DType dtype;
};

/// One block of input channels, for `tiles` tiles and a panel of output channels.
struct WinogradStep {
  std::int64_t tiles;
  std::int64_t inputs;
  std::int64_t outputs;
  bool accumulates;
  Byte* weights;
  const Byte* points;
  Byte* sums;
};

/// Times as measured on Zen 5, in multiplications of vectors, for one input channel and one vector
/// of output channels.
struct WinogradCosts {
  double products;          ///< Of a tile.
  double tile_transform;    ///< Of a tile's inputs, or of its outputs. Channels share it.
  double weight_transform;  ///< Once for each block of tiles.
};

/// F(4x4, 3x3): 36 products in f32 for 16 outputs, in place of 144.
class FloatWinograd {
 public:
  static constexpr std::int64_t side = 4;
  /// With a panel of channels, their sums fill half of a second-level cache of 1 MiB.
  static constexpr std::int64_t max_tiles = 56;
  static constexpr WinogradCosts costs{52, 800, 70};

  FloatWinograd(const ComputeContext& context, std::int64_t tiles, std::int64_t /*inputs*/)
      : kernels_(context.convolution),
        lanes_(context.kernels.f32_lanes),
        panel_(context.products.panel_columns[0]),
        point_bytes_(kernels_.batch_tiles * lanes_ * 4),
        inputs_(tiles <= kernels_.batch_tiles ? 16 : 32) {}

  /// How many input channels are transformed at once.
  std::int64_t inputs() const { return inputs_; }
  std::int64_t weight_bytes() const { return 6 * inputs_ * 3 * lanes_ * 4; }
  std::int64_t point_bytes(std::int64_t tiles) const {
    return inputs_ / lanes_ * vector_bytes(tiles);
  }
  std::int64_t sum_bytes(std::int64_t tiles) const { return panel_ / lanes_ * vector_bytes(tiles); }

  /// The tiles that `multiply` reads.
  std::int64_t padded(std::int64_t tiles) const { return batches(tiles) * kernels_.batch_tiles; }

  void transform_inputs(const Squares& patch, std::int64_t tile, std::int64_t tiles,
                        std::int64_t inputs, Byte* points) const {
    const std::int64_t vectors = divide_up(inputs, lanes_);
    kernels_.transform_inputs(
        patch, squares(points, tile, tiles, vectors * 6 * point_bytes_, 6 * point_bytes_), vectors);
  }

  /// For `CacheLines::prefetch`.
  std::int64_t work(const WinogradStep& step) const {
    return divide_up(step.outputs, lanes_) * step.inputs *
           (2 * 6 * batches(step.tiles) + float_transform_work);
  }

  void multiply(const WinogradStep& step, const StoredTaps& taps, LinePrefetch& next) const {
    for (std::int64_t output = 0; output < step.outputs; output += lanes_) {
      kernels_.transform_weights[slot(taps.dtype)](taps.squares.moved(output * size_of(taps.dtype)),
                                                   step.weights, step.inputs, next);
      kernels_.multiply_points(
          {batches(step.tiles), step.inputs, step.weights, step.points,
           step.sums + output / lanes_ * vector_bytes(step.tiles), step.accumulates},
          next);
    }
  }

  bool transform_outputs(Byte* sums, std::int64_t tile, std::int64_t tiles, const Squares& outputs,
                         std::int64_t vectors) const {
    return kernels_.transform_outputs(
        squares(sums, tile, tiles, 6 * point_bytes_, vector_bytes(tiles)), outputs, vectors);
  }

 private:
  std::int64_t batches(std::int64_t tiles) const { return divide_up(tiles, kernels_.batch_tiles); }
  std::int64_t vector_bytes(std::int64_t tiles) const { return 36 * batches(tiles) * point_bytes_; }

  /// As `WinogradTile` lays them out, where one row of a batch's points takes `batch_bytes`.
  Squares squares(Byte* buffer, std::int64_t tile, std::int64_t tiles, std::int64_t batch_bytes,
                  std::int64_t vector_stride) const {
    const std::int64_t batch = kernels_.batch_tiles;
    return {buffer + tile / batch * batch_bytes + tile % batch * lanes_ * 4,
            batches(tiles) * batch_bytes, point_bytes_, vector_stride};
  }

  const ConvolutionKernels& kernels_;
  std::int64_t lanes_;
  std::int64_t panel_;
  std::int64_t point_bytes_;  ///< Of one point of a batch, for a vector of channels.
  std::int64_t inputs_;
};

/// F(2x2, 3x3): 16 products of bf16 for 4 outputs, in place of 36. Each point has a matrix.
class PairWinograd {
 public:
  static constexpr std::int64_t side = 2;
  static constexpr std::int64_t max_tiles = 112;
  static constexpr WinogradCosts costs{10, 150, 65};

  PairWinograd(const ComputeContext& context, std::int64_t /*tiles*/, std::int64_t inputs)
      : kernels_(context.convolution),
        panel_bytes_(context.products.panel_columns[0] * 4),
        inputs_(divide_up(even_share(inputs, max_pair_inputs, in_vector), in_vector) * in_vector) {
    for (std::int64_t i = 0; i < max_tiles; ++i) tile_offsets_[i] = i * inputs_ * 2;
  }

  std::int64_t inputs() const { return inputs_; }
  static std::int64_t weight_bytes() { return 16 * pair_weight_bytes; }
  std::int64_t point_bytes(std::int64_t tiles) const {
    return 16 * matrix_bytes(tiles, inputs_ * 2);
  }
  std::int64_t sum_bytes(std::int64_t tiles) const {
    return 16 * matrix_bytes(tiles, panel_bytes_);
  }
  static std::int64_t padded(std::int64_t tiles) { return tiles; }

  void transform_inputs(const Squares& patch, std::int64_t tile, std::int64_t tiles,
                        std::int64_t inputs, Byte* points) const {
    kernels_.transform_pair_inputs(
        patch, squares(points + tile_offsets_[tile], point_bytes(tiles), cache_line),
        divide_up(inputs, in_vector));
  }

  static std::int64_t work(const WinogradStep& step) {
    const std::int64_t vectors = divide_up(step.outputs * 4, cache_line);
    return divide_up(step.inputs, 2) * (16 * step.tiles + vectors * pair_transform_work);
  }

  void multiply(const WinogradStep& step, const StoredTaps& taps, LinePrefetch& next) const {
    kernels_.transform_pair_weights[slot(taps.dtype)](taps.squares, step.weights, step.inputs,
                                                      step.outputs, next);
    for (std::int64_t point = 0; point < 16; ++point) {
      kernels_.patches_of_pairs(
          {step.tiles, step.outputs, step.points + point * point_bytes(step.tiles) / 16,
           tile_offsets_.data(), &no_offset, 1, divide_up(step.inputs, 2),
           step.weights + point * pair_weight_bytes, step.sums + point * sum_bytes(step.tiles) / 16,
           step.accumulates},
          next);
    }
  }

  bool transform_outputs(Byte* sums, std::int64_t tile, std::int64_t tiles, const Squares& outputs,
                         std::int64_t vectors) const {
    return kernels_.transform_pair_outputs(
        squares(sums + tile * panel_bytes_, sum_bytes(tiles), cache_line), outputs, vectors);
  }

 private:
  /// Only processors whose vectors are a cache line multiply pairs.
  static constexpr std::int64_t in_vector = cache_line / 2;

  /// An odd number of cache lines, so that the points do not collide in the caches.
  static std::int64_t matrix_bytes(std::int64_t rows, std::int64_t row_bytes) {
    return (rows * row_bytes) | cache_line;
  }
  static Squares squares(Byte* first, std::int64_t all_bytes, std::int64_t stride) {
    return {first, all_bytes / 4, all_bytes / 16, stride};
  }

  const ConvolutionKernels& kernels_;
  std::int64_t panel_bytes_;
  std::int64_t inputs_;
  std::array<std::int64_t, max_tiles> tile_offsets_{};
};

}  // namespace tenon::cpu
