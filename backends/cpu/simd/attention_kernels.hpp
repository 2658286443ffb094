// The kernels of attention and RoPE. A pointer to float is aligned to a vector, and its lines are
// padded to whole vectors. Strides of a pointer to bytes count bytes.
#pragma once

#include <cstdint>

#include "simd/kernels.hpp"

namespace tenon::cpu {

/// The running softmax of some rows, each a query of one head, and one block of keys.
struct SoftmaxTile {
  std::int64_t rows;
  std::int64_t keys;
  std::int64_t value_features;
  float* scores;  ///< They become the weights.
  float* maxima;  ///< Of each row's scores so far. They start as the lowest finite value.
  float* totals;  ///< Of its weights.
  float* sums;    ///< Of its weighted values.
};

/// To weigh is to turn scores into weights, and rescale the totals and sums to the new maxima. To
/// finish is to divide the sums by the totals, where a total of 0 gives zeros.
using SoftmaxKernel = void (*)(const SoftmaxTile& tile);

/// `out[i][row]` gets `sum(left[i][k] * right[k][row])`, for at most `panel_rows` rows.
struct PanelProduct {
  std::int64_t lines;
  std::int64_t depth;
  std::int64_t rows;
  const Byte* left;
  std::int64_t line_stride;
  std::int64_t depth_stride;
  const float* right;
  float* out;
  float scale = 1;
};

/// For many rows, one to a lane: scores are [keys, rows], and sums are [features, rows].
struct PanelKernels {
  void (*score)(const PanelProduct&) = nullptr;  ///< Stores the product, times `scale`.
  SoftmaxKernel weigh = nullptr;
  void (*add_values)(const PanelProduct&) = nullptr;  ///< Adds the product.
};

/// `scores[row][key] = scale * dot(queries[row], keys[key])`.
struct KeyDots {
  std::int64_t rows;
  std::int64_t count;
  std::int64_t features;
  const float* queries;
  const Byte* keys;
  std::int64_t key_stride;
  std::int64_t ahead;  ///< How far past what is read of the keys to fetch.
  DType key_dtype;
  float* scores;
  float scale;
};

/// Rows of f32 that are turned by the same angles. `out` may be `in`.
struct RopeRows {
  std::int64_t count;
  std::int64_t features;
  const Byte* in;
  std::int64_t in_stride;
  Byte* out;
  std::int64_t out_stride;
  const float* cosines;
  const float* sines;
};

struct AttentionKernels {
  std::int64_t lanes = 0;
  std::int64_t panel_rows = 0;

  // For few rows: scores are [rows, keys], and sums are [rows, features].
  DTypeTable<void (*)(const KeyDots&)> dot_keys{};
  SoftmaxKernel weigh_by_rows = nullptr;
  SoftmaxKernel finish_by_rows = nullptr;

  PanelKernels floats;
  /// Where the processor multiplies two bf16 to a lane: they are neighbours along the depth.
  PanelKernels pairs;
  SoftmaxKernel finish_by_lanes = nullptr;
  /// Interleaves each two of `count` rows of bf16. An odd last one is paired with zeros.
  void (*pair_rows)(const Byte* in, std::int64_t stride, std::int64_t count, std::int64_t length,
                    float* out) = nullptr;

  void (*soft_cap)(float* scores, std::int64_t count, float cap) = nullptr;
  /// A bool mask is given as 0 and 1. A hidden score becomes -infinity, whatever it was.
  void (*apply_mask)(float* scores, const float* mask, std::int64_t count, bool is_bool) = nullptr;

  /// Of the angles `position * frequencies[i]`.
  void (*sines_and_cosines)(double position, const double* frequencies, std::int64_t count,
                            float* sines, float* cosines) = nullptr;
  void (*turn_halves)(const RopeRows&) = nullptr;
  /// With an angle for each feature: the negated angle of its pair, and then the angle.
  void (*turn_neighbours)(const RopeRows&) = nullptr;
};

}  // namespace tenon::cpu
