#include "tenon/ops/attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/call.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/create.hpp"
#include "tenon/ops.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;

constexpr const char* attention_name = "scaled_dot_product_attention";
constexpr float hidden = -std::numeric_limits<float>::infinity();

/// Of the leading axes.
Shape attention_batch(const Tensor& query, const Tensor& key, const Tensor& value) {
  Shape batch;
  bool fits = true;
  for (const Tensor* each : {&query, &key, &value}) {
    detail::require_float(attention_name, each->state());
    fits = fits && each->rank() >= 2 &&
           detail::try_broadcast(batch, {each->shape().data(), each->shape().size() - 2});
  }
  if (!fits || query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2)) {
    fail("{}: the query {}, key {} and value {} are not [..., L, E], [..., S, E] and [..., S, V]",
         attention_name, query.state().text(), key.state().text(), value.state().text());
  }
  return batch;
}

/// `mask` as [..., 1 or queries, keys], without the axes along which it only repeats itself.
Tensor checked_mask(Tensor mask, const Shape& scores) {
  Shape widened = scores;
  if (is_integer(mask.dtype()) || !detail::is_computable(mask.dtype()) ||
      !detail::try_broadcast(widened, mask.shape()) || widened != scores) {
    fail("{}: the mask is {}, and must be bool or float and broadcast to {}", attention_name,
         mask.state().text(), to_string(scores));
  }
  for (int axis = 0; axis < mask.rank(); ++axis) {
    if (mask.strides()[axis] == 0) mask = mask.slice(axis, 0, 1);
  }
  Shape shape{1, scores.back()};
  detail::try_broadcast(shape, mask.shape());
  return mask.broadcast_to(shape);
}

/// The first elements of a buffer, as `shape`.
Tensor front_of(const Tensor& buffer, const Shape& shape) {
  return buffer.shape() == shape ? buffer
                                 : buffer.view({-1}).slice(0, 0, shape.numel()).view(shape);
}

/// A block of queries, and the keys that it may see.
struct QueryBlock {
  std::int64_t first;
  std::int64_t end;
  std::int64_t common_keys;  ///< The causal rule hides none of these.
  std::int64_t keys;
};

/// What to add to the scores of keys `from` and up: `hidden` where a query does not see a key.
Tensor bias_of(const QueryBlock& block, std::int64_t from, Tensor mask, DType type, Device device) {
  if (mask.defined()) {
    mask = (mask.size(-2) == 1 ? mask : mask.slice(-2, block.first, block.end))
               .slice(-1, from, block.keys);
  }
  const auto additive = [&](const Value& x) {
    return is_floating(mask.dtype()) ? x.to(type) : where(x, 0.0F, hidden).to(type);
  };
  if (block.common_keys == block.keys) return fuse(additive, mask);
  const DType position = block.keys + block.end > INT32_MAX ? DType::i64 : DType::i32;
  const Tensor limits =
      arange(block.common_keys, block.common_keys + block.end - block.first, 1, position, device)
          .unsqueeze(1);
  const Tensor columns = arange(from, block.keys, 1, position, device);
  if (!mask.defined()) {
    return fuse(
        [](const Value& limit, const Value& key) { return where(key < limit, 0.0F, hidden); },
        limits, columns);
  }
  return fuse([&](const Value& limit, const Value& key,
                  const Value& x) { return where(key < limit, additive(x), hidden); },
              limits, columns, mask);
}

/// Zero where a query sees no key, or no query sees a key: `top` is the greatest of their biases.
Value if_seen(const Value& x, const Value& top) { return where(top != hidden, x, 0); }

/// Bounds the memory of the scores. On the host they stay in the cache, and under a causal mask
/// short blocks skip nearly half of them.
std::int64_t queries_per_block(const Call& call, std::int64_t scores_per_query, bool is_causal) {
  constexpr std::int64_t min_queries = 96;
  const bool on_host = call.device() == Device();
  if (on_host && is_causal) return min_queries;
  const std::int64_t max_scores = on_host ? 1 << 20 : 1 << 26;
  return std::max(min_queries, max_scores / std::max<std::int64_t>(scores_per_query, 1));
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const Tensor* const inputs[] = {&query, &key, &value, &options.mask};
  const Call call(attention_name, inputs, options.stream);
  Shape shape = attention_batch(query, key, value);
  if (options.past < 0) fail("{}: `past` is {}", attention_name, options.past);
  const std::int64_t queries = query.size(-2);
  const std::int64_t keys = key.size(-2);
  const std::int64_t past = options.is_causal ? std::min(options.past, keys) : keys;
  shape.push_back(keys);
  const std::int64_t step = queries_per_block(call, shape.numel(), options.is_causal);
  shape.insert(shape.size() - 1, queries);
  const Tensor mask = options.mask.defined() ? checked_mask(options.mask, shape) : Tensor();
  shape[shape.size() - 1] = value.size(-1);
  Tensor result =
      call.prepare(options.out, shape, query.dtype(), {.any_layout = true, .any_dtype = true});
  if (result.numel() == 0) return Call::deliver(std::move(result), options.out);

  const DType type = compute_type_of(query.dtype());
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  Shape batch;  // Of the scores, which need not repeat for the axes that only the values have.
  for (const Tensor* each : {&query, &key, &mask}) {
    if (each->defined())
      detail::try_broadcast(batch, {each->shape().data(), each->shape().size() - 2});
  }
  const auto batch_of = [&](std::int64_t rows, std::int64_t columns) {
    Shape matrices = batch;
    matrices.push_back(rows);
    matrices.push_back(columns);
    return matrices;
  };
  const Tensor scaled = fuse([&](const Value& x) { return x.to(type) * scale; }, query)
                            .broadcast_to(batch_of(queries, query.size(-1)));

  // Every block uses the same two buffers, though under the causal rule each has its own size.
  const Shape largest = batch_of(std::min(step, queries), std::min(past + queries, keys));
  const DType score_type = key.dtype() == DType::f64 ? DType::f64 : type;
  const Tensor buffers[] = {empty(largest, score_type, call.device()),
                            empty(largest, score_type, call.device())};
  // With `guarded`, what is hidden is left out even if it is not finite. Otherwise it gives NaN.
  const auto run_block = [&](std::int64_t first, bool guarded) {
    const std::int64_t end = std::min(first + step, queries);
    const QueryBlock block{first, end, std::min(past + first + 1, keys),
                           std::min(past + end, keys)};
    const Shape block_shape = batch_of(end - first, block.keys);
    const Tensor scores = front_of(buffers[0], block_shape);
    const Tensor weights = front_of(buffers[1], block_shape);
    matmul(scaled.slice(-2, first, end), key.slice(-2, 0, block.keys).transpose(), {.out = scores});

    // Whole rows are added to faster than short parts of them.
    const std::int64_t from = mask.defined() || block.common_keys < step ? 0 : block.common_keys;
    Tensor values = value.slice(-2, 0, block.keys);
    Tensor bias;
    if (block.keys > 0 && (mask.defined() || block.common_keys < block.keys)) {
      bias = bias_of(block, from, mask, score_type, call.device());
      const Tensor biased = scores.slice(-1, from, block.keys);
      const auto add_or_hide = [](const Value& x, const Value& by) {
        return where(by == hidden, by, x + by);
      };
      guarded ? fuse({.out = biased}, add_or_hide, biased, bias)
              : add(biased, bias, {.out = biased});
    }
    const bool is_masked = mask.defined() && bias.defined();
    if (is_masked && guarded) values = fuse(if_seen, values, max(bias, -2).unsqueeze(-1));
    const Tensor part = result.slice(-2, first, end);
    matmul(softmax(scores, -1, {.out = weights}), values, {.out = part});
    if (is_masked) fuse({.out = part}, if_seen, part, max(bias, -1, {.keepdim = true}));
  };
  const auto run = [&](bool guarded) {
    for (std::int64_t first = 0; first < queries; first += step) run_block(first, guarded);
  };

  // The host can look at the result with no wait, and so guards only when it finds a NaN.
  const bool on_host = call.device() == Device();
  const bool hides = mask.defined() || past + 1 < keys;
  run(!on_host);
  if (on_host && hides && std::isnan(max(result).item<double>())) run(true);
  return Call::deliver(std::move(result), options.out);
}

}  // namespace tenon
