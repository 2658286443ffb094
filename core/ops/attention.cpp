#include "tenon/ops/attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/call.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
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

/// What to add to the scores: [..., 1 or queries, keys].
Tensor additive_mask(const Tensor& mask, const Shape& scores) {
  Shape widened = scores;
  if (is_integer(mask.dtype()) || !detail::try_broadcast(widened, mask.shape()) ||
      widened != scores) {
    fail("{}: the mask is {}, and must be bool or float and broadcast to {}", attention_name,
         mask.state().text(), to_string(scores));
  }
  Shape shape{1, scores.back()};
  detail::try_broadcast(shape, mask.shape());
  return (is_floating(mask.dtype()) ? mask : where(mask, 0.0F, hidden)).broadcast_to(shape);
}

/// Bounds the memory of the scores. On the host they stay in the cache, and under a causal mask
/// short blocks skip nearly half of them.
std::int64_t queries_at_once(const Call& call, std::int64_t scores_per_query, bool is_causal) {
  constexpr std::int64_t fewest = 96;
  const bool on_host = call.device() == Device();
  if (on_host && is_causal) return fewest;
  const std::int64_t most_scores = on_host ? 1 << 20 : 1 << 26;
  return std::max(fewest, most_scores / std::max<std::int64_t>(scores_per_query, 1));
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
  const std::int64_t block = queries_at_once(call, shape.numel(), options.is_causal);
  shape.insert(shape.size() - 1, queries);
  const Tensor mask = options.mask.defined() ? additive_mask(options.mask, shape) : Tensor();
  shape[shape.size() - 1] = value.size(-1);
  Tensor result =
      call.prepare(options.out, shape, query.dtype(), {.any_layout = true, .any_dtype = true});

  const DType type = compute_type_of(query.dtype());
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  const Tensor scaled = fuse([&](const Value& x) { return x.to(type) * scale; }, query);
  for (std::int64_t first = 0; first < queries; first += block) {
    const std::int64_t end = std::min(first + block, queries);
    const std::int64_t seen = std::min(past + end, keys);
    Tensor bias = mask;
    if (bias.defined()) {
      bias = (bias.size(-2) == 1 ? bias : bias.slice(-2, first, end)).slice(-1, 0, seen);
    }
    if (past + first + 1 < seen) {
      const auto masked = [&](const Value& row, const Value& column) {
        return bias.defined() ? where(column <= row, bias, hidden)
                              : where(column <= row, 0.0F, hidden);
      };
      const DType position = past + end > INT32_MAX ? DType::i64 : DType::i32;
      bias = fuse(masked, arange(past + first, past + end, 1, position, call.device()).unsqueeze(1),
                  arange(seen, position, call.device()));
    }
    Tensor scores = matmul(scaled.slice(-2, first, end), key.slice(-2, 0, seen).transpose());
    if (bias.defined()) {
      Shape biased = scores.shape();
      detail::try_broadcast(biased, bias.shape());
      scores = add(scores, bias, {.out = biased == scores.shape() ? scores : Tensor()});
    }
    const Tensor part = result.slice(-2, first, end);
    matmul(softmax(scores), value.slice(-2, 0, seen), {.out = part});
    if (mask.defined() && seen > 0) {
      fuse(
          {.out = part},
          [](const Value& x, const Value& top) { return where(top != hidden, x, 0); }, part,
          max(bias, -1, {.keepdim = true}));
    }
  }
  return Call::deliver(std::move(result), options.out);
}

Tensor rope(const Tensor& input, const Tensor& positions, const RopeOptions& options) {
  const Tensor* const inputs[] = {&input, &positions, &options.frequencies};
  const Call call("rope", inputs, options.stream);
  detail::require_float("rope", input.state());
  if (input.rank() == 0 || input.size(-1) % 2 != 0) {
    fail("rope: the last axis of {} is not made of pairs", input.state().text());
  }
  const std::int64_t pairs = input.size(-1) / 2;
  const Shape outer(std::span(input.shape().data(), input.shape().size() - 1));
  Shape shape = outer;
  if (!detail::try_broadcast(shape, positions.shape()) || shape != outer) {
    fail("rope: the positions, {}, do not broadcast to {}", positions.state().text(),
         to_string(outer));
  }
  if (options.frequencies.defined() && options.frequencies.shape() != Shape{pairs}) {
    fail("rope: {} needs {} frequencies, and got {}", input.state().text(), pairs,
         options.frequencies.state().text());
  }
  Tensor result = call.prepare(options.out, input.shape(), input.dtype(),
                               {.any_layout = true, .any_dtype = true});

  const DType type = compute_type_of(input.dtype());
  const auto falling = [&](const Value& pair) { return pow(options.base, -pair / pairs); };
  const Tensor frequencies = options.frequencies.defined()
                                 ? options.frequencies
                                 : fuse(falling, arange(pairs, type, call.device()));
  // The last axis becomes two: the pair, and which of its members.
  const std::int64_t member = options.interleaved ? -1 : -2;
  shape.push_back(options.interleaved ? pairs : 2);
  shape.push_back(options.interleaved ? 2 : pairs);
  const Tensor angle =
      fuse([&](const Value& at, const Value& by) { return at.to(type) * by.to(type); },
           positions.unsqueeze(-1).unsqueeze(-1), frequencies.unsqueeze(member));
  const Tensor signs = arange(-1, 2, 2, type, call.device()).unsqueeze(-3 - member);
  const Tensor x = input.view(shape);
  fuse(
      {.out = result.view(shape)},
      [&](const Value& own, const Value& cosine, const Value& other, const Value& sine) {
        return own.to(type) * cosine + other.to(type) * sine;
      },
      x, cos(angle), x.flip({member}), sin(angle) * signs);
  return Call::deliver(std::move(result), options.out);
}

}  // namespace tenon
