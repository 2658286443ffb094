// Attention and rotary position embedding.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "tenon/ops/options.hpp"

namespace tenon {

/// How many keys a cache held before the queries: a number, or a 0-d i32 or i64 tensor on their
/// device. With a tensor, pass the whole cache: the call is then the same at every step, and so can
/// be recorded. No value that the tensor holds makes attention read outside the keys.
struct Past {
  Past(std::int64_t keys = 0) : number(keys) {}
  Past(Tensor keys) : tensor(std::move(keys)) {}

  std::int64_t number = 0;
  Tensor tensor{};
};

struct AttentionOptions {
  /// Broadcasts to [..., queries, keys]. A bool is true where a key is seen; a float is added to
  /// the score, and hides the key if it is -infinity. A query that sees no key gives zeros. A
  /// hidden key, and a value that no query sees, may hold anything, even NaN.
  Tensor mask{};
  /// Query `i` sees only the keys up to `past + i`.
  bool is_causal = false;
  Past past{};
  std::optional<double> scale{};  ///< The default is `1 / sqrt(features)`.
  /// A query sees only its last `window` keys, its own included. It implies `is_causal`.
  std::optional<std::int64_t> window{};
  /// A scaled score `s` becomes `softcap * tanh(s / softcap)`, before the mask is added.
  std::optional<double> softcap{};
  Tensor out{};
  Stream stream{};
};

/// `softmax(query * transpose(key) * scale) * value`, for [..., heads, queries, features],
/// [..., heads, keys, features] and [..., heads, keys, any]. The leading axes broadcast, and `key`
/// and `value` may have fewer heads than `query`: each then serves a group of neighbouring heads.
/// Scores are at least f32; `key` and `value` may be narrower than `query`, whose dtype the result
/// has.
///
/// In f64, or on a backend with no attention of its own, it runs as products and a softmax. Those
/// make temporaries, and read the whole cache if `past` is a tensor.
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
/// `positions` broadcasts to the other axes of `input`. On a GPU it is one pass only if they are
/// integers, and the base is above 1.
TENON_API Tensor rope(const Tensor& input, const Tensor& positions, const RopeOptions& options);
[[nodiscard]] inline Tensor rope(const Tensor& input, const Tensor& positions) {
  return rope(input, positions, RopeOptions{});
}

}  // namespace tenon
