// The parts of a transformer that the core composes from other ops, so that no backend has to.
#pragma once

#include <cstdint>
#include <optional>

#include "tenon/ops/options.hpp"

namespace tenon {

struct AttentionOptions {
  /// Broadcasts to [..., queries, keys]. A bool is true where a key is seen; a float is added to
  /// the score, and hides the key if it is -infinity. A query that sees no key gives zeros. A
  /// hidden key, and a value that no query sees, may hold anything, even NaN.
  Tensor mask{};
  /// Query `i` sees only the keys up to `past + i`.
  bool is_causal = false;
  std::int64_t past = 0;          ///< The keys that a cache held before these queries.
  std::optional<double> scale{};  ///< The default is `1 / sqrt(features)`.
  Tensor out{};
  Stream stream{};
};

/// `softmax(query * transpose(key) * scale) * value`, for [..., queries, features], [..., keys,
/// features] and [..., keys, any]. The leading axes broadcast, so heads can share keys. Scores are
/// at least f32; `key` and `value` may be narrower than `query`, whose dtype the result has.
TENON_API Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                              const Tensor& value, const AttentionOptions& options);
[[nodiscard]] inline Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                                         const Tensor& value) {
  return scaled_dot_product_attention(query, key, value, AttentionOptions{});
}

struct RopeOptions {
  double base = 10000;
  Tensor frequencies{};  ///< One for each pair, instead of `base ^ (-2 * pair / features)`.
  /// A pair is two neighbours, as in GPT-J. Otherwise its halves are `features / 2` apart, as in
  /// the Llama of the transformers package.
  bool interleaved = false;
  Tensor out{};
  Stream stream{};
};

/// Rotary position embedding: turns each pair of the last axis by its frequency times the position.
/// `positions` broadcasts to the other axes of `input`.
TENON_API Tensor rope(const Tensor& input, const Tensor& positions, const RopeOptions& options);
[[nodiscard]] inline Tensor rope(const Tensor& input, const Tensor& positions) {
  return rope(input, positions, RopeOptions{});
}

}  // namespace tenon
