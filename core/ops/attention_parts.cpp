#include "ops/attention_parts.hpp"

#include <algorithm>
#include <limits>

#include "ops/promotion.hpp"
#include "tenon/create.hpp"
#include "tenon/ops.hpp"
#include "tenon/plugin/attention.hpp"

namespace tenon::detail {
namespace {

constexpr float hidden = -std::numeric_limits<float>::infinity();

/// Makes two axes of the heads, of which the second has `group`. Any that broadcast still do.
Tensor split_heads(const Tensor& tensor, std::int64_t group) {
  if (!tensor.defined() || tensor.rank() < 3) return tensor;
  Shape shape = tensor.shape();
  const std::size_t axis = shape.size() - 3;
  if (shape[axis] == 1) return tensor.unsqueeze(-3);
  shape[axis] /= group;
  shape.insert(axis + 1, group);
  return tensor.view(shape);
}

/// The first elements of a buffer, as `shape`.
Tensor front_of(const Tensor& buffer, const Shape& shape) {
  return buffer.view({-1}).slice(0, 0, shape.numel()).view(shape);
}

/// Zero where a query sees no key, or no query sees a key: `top` is the greatest of their biases.
Value if_seen(const Value& x, const Value& top) { return where(top != hidden, x, 0); }

/// Attention of tensors whose leading axes broadcast, a block of queries at a time.
class BlockedAttention {
 public:
  BlockedAttention(const AttentionTensors& tensors, const ScoreRules& rules)
      : in_(tensors),
        rules_(rules),
        type_(tensors.key.dtype() == DType::f64 ? DType::f64
                                                : compute_type_of(tensors.query.dtype())) {
    // The scores need not repeat for the axes that only the values have.
    for (const Tensor* each : {&in_.query, &in_.key, &in_.mask}) {
      if (!each->defined() || each->rank() <= 2) continue;
      try_broadcast(batch_, {each->shape().data(), each->shape().size() - 2});
    }
  }

  void run() const {
    const std::int64_t queries = in_.query.size(-2);
    const std::int64_t step = std::min(queries, queries_per_block());
    const Tensor scaled =
        fuse([&](const Value& x) { return x.to(type_) * rules_.scale; }, in_.query)
            .broadcast_to(matrices(queries, in_.query.size(-1)));
    // Every block uses the same two buffers, though under the causal rule each has its own size.
    const Shape largest = matrices(step, keys_of({0, queries}).size());
    const Tensor buffers[] = {empty(largest, type_, device()), empty(largest, type_, device())};
    for (std::int64_t first = 0; first < queries; first += step) {
      const Range block{first, std::min(first + step, queries)};
      const Range keys = keys_of(block);
      const Shape shape = matrices(block.size(), keys.size());
      run_block(block.of(scaled), block, keys, front_of(buffers[0], shape),
                front_of(buffers[1], shape));
    }
  }

 private:
  struct Range {
    std::int64_t size() const { return end - first; }
    Tensor of(const Tensor& tensor, int axis = -2) const { return tensor.slice(axis, first, end); }

    std::int64_t first;
    std::int64_t end;
  };

  Device device() const { return in_.query.device(); }

  Shape matrices(std::int64_t rows, std::int64_t columns) const {
    Shape shape = batch_;
    shape.push_back(rows);
    shape.push_back(columns);
    return shape;
  }

  /// Bounds the memory of the scores. On the host they stay in the cache.
  std::int64_t queries_per_block() const {
    constexpr std::int64_t min_queries = 96;
    const std::int64_t max_scores = device() == Device() ? 1 << 20 : 1 << 26;
    const std::int64_t per_query = matrices(1, in_.key.size(-2)).numel();
    return std::max(min_queries, max_scores / std::max<std::int64_t>(per_query, 1));
  }

  /// Those that any of `queries` may see, as far as the host knows.
  Range keys_of(Range queries) const {
    const std::int64_t keys = in_.key.size(-2);
    if (rules_.window == 0 || in_.device_past.defined()) return {0, keys};
    return {std::clamp<std::int64_t>(rules_.past + queries.first + 1 - rules_.window, 0, keys),
            std::min(rules_.past + queries.end, keys)};
  }

  /// What to add to the scores: `hidden` where a query does not see a key. Undefined for nothing.
  Tensor bias_of(Range queries, Range keys) const {
    Tensor mask = in_.mask;
    if (mask.defined()) {
      Shape shape{1, in_.key.size(-2)};
      try_broadcast(shape, mask.shape());
      mask = keys.of(mask.broadcast_to(shape), -1);
      if (mask.size(-2) != 1) mask = queries.of(mask);
    }
    const auto additive = [&](const Value& x) {
      return is_floating(mask.dtype()) ? x.to(type_) : where(x, 0.0F, hidden).to(type_);
    };
    if (rules_.window == 0) return mask.defined() ? fuse(additive, mask) : mask;

    Tensor own =
        arange(rules_.past + queries.first, rules_.past + queries.end, 1, DType::i64, device());
    if (in_.device_past.defined()) {
      own += clamp(in_.device_past.to(DType::i64), -AttentionJob::max_past, AttentionJob::max_past);
    }
    const Tensor rows = own.unsqueeze(1);
    const Tensor columns = arange(keys.first, keys.end, 1, DType::i64, device());
    const auto sees = [&](const Value& row, const Value& key) {
      return key <= row && row - key < rules_.window;
    };
    if (!mask.defined()) {
      return fuse(
          [&](const Value& row, const Value& key) { return where(sees(row, key), 0.0F, hidden); },
          rows, columns);
    }
    return fuse([&](const Value& row, const Value& key,
                    const Value& x) { return where(sees(row, key), additive(x), hidden); },
                rows, columns, mask);
  }

  void run_block(const Tensor& scaled, Range queries, Range keys, const Tensor& scores,
                 const Tensor& weights) const {
    matmul(scaled, keys.of(in_.key).transpose(), {.out = scores});
    if (const double cap = rules_.softcap; cap != 0) {
      fuse(
          {.out = scores}, [&](const Value& x) { return tanh(x / cap) * cap; }, scores);
    }
    const Tensor bias = keys.size() > 0 ? bias_of(queries, keys) : Tensor();
    if (bias.defined()) {
      fuse(
          {.out = scores},
          [](const Value& x, const Value& by) { return where(by == hidden, by, x + by); }, scores,
          bias);
    }
    // Under the plain causal rule, each query of the block sees a key, and each key is seen.
    const bool is_causal = rules_.window == AttentionJob::max_window && !in_.mask.defined() &&
                           !in_.device_past.defined();
    const bool guards = bias.defined() && !is_causal;
    Tensor values = keys.of(in_.value);
    if (guards) values = fuse(if_seen, values, max(bias, -2).unsqueeze(-1));
    const Tensor part = queries.of(in_.output);
    matmul(softmax(scores, -1, {.out = weights}), values, {.out = part});
    if (guards) fuse({.out = part}, if_seen, part, max(bias, -1, {.keepdim = true}));
  }

  const AttentionTensors& in_;
  const ScoreRules& rules_;
  DType type_;
  Shape batch_;
};

}  // namespace

void attention_by_parts(const AttentionTensors& tensors, std::int64_t group,
                        const ScoreRules& rules) {
  if (group == 1) return BlockedAttention(tensors, rules).run();
  attention_by_parts({split_heads(tensors.output, group), split_heads(tensors.query, group),
                      split_heads(tensors.key, 1), split_heads(tensors.value, 1),
                      split_heads(tensors.mask, group), tensors.device_past},
                     1, rules);
}

}  // namespace tenon::detail
