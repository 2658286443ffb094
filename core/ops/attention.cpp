#include "tenon/ops/attention.hpp"

#include <algorithm>
#include <cmath>

#include "ops/attention_parts.hpp"
#include "ops/call.hpp"
#include "ops/matrix_strides.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;
using detail::Operands;
using detail::ScoreRules;
using detail::TensorState;

constexpr const char* attention_name = "scaled_dot_product_attention";

class AttentionCommand : public detail::OpCommand<AttentionCommand, 6> {
 public:
  enum Operand { output, query, key, value, mask, device_past };

  AttentionCommand(Operands operands, std::int64_t group, const ScoreRules& rules)
      : OpCommand(operands), rules_(rules) {
    const Shape& shape = operands[output]->shape();
    const std::size_t rank = shape.size();
    const auto stride = [&](int operand, std::size_t axis) -> std::int64_t {
      if (!operands[operand]->defined()) return 0;
      return detail::broadcast_stride(operands[operand]->state(), rank, axis);
    };
    queries_ = shape[rank - 2];
    keys_ = operands[key]->size(-2);
    features_ = operands[key]->size(-1);
    value_features_ = shape[rank - 1];
    for (int i = output; i <= mask; ++i) strides_[i] = {stride(i, rank - 2), stride(i, rank - 1)};

    // Heads to which one head of keys and values is broadcast are a group too.
    const std::size_t heads = rank - 3;
    if (rank > 2 && stride(key, heads) == 0 && stride(value, heads) == 0) group = shape[heads];
    const auto is_shared = [](int operand) { return operand == key || operand == value; };
    for (std::size_t axis = 0; axis + 2 < rank; ++axis) {
      const std::int64_t step = axis == heads ? group : 1;
      batch_.add(shape[axis] / step,
                 [&](int i) { return stride(i, axis) * (is_shared(i) ? 1 : step); });
    }
    batch_.merge();
    batch_.append(group, [&](int i) { return is_shared(i) || group == 1 ? 0 : stride(i, heads); });
  }

  AttentionJob job() const {
    const auto matrices = [&](int i) {
      return Matrices{elements(i, batch_.strides[i]), strides_[i].row, strides_[i].column};
    };
    return {.batch = batch_.shape(),
            .queries = queries_,
            .keys = keys_,
            .features = features_,
            .value_features = value_features_,
            .query = matrices(query),
            .key = matrices(key),
            .value = matrices(value),
            .mask = matrices(mask),
            .output = matrices(output),
            .scale = rules_.scale,
            .softcap = rules_.softcap,
            .window = rules_.window,
            .past = rules_.past,
            .device_past = elements(device_past)};
  }

  static void decompose(Operands operands, std::int64_t group, const ScoreRules& rules) {
    detail::attention_by_parts({*operands[output], *operands[query], *operands[key],
                                *operands[value], *operands[mask], *operands[device_past]},
                               group, rules);
  }

 private:
  ScoreRules rules_;
  std::int64_t queries_;
  std::int64_t keys_;
  std::int64_t features_;
  std::int64_t value_features_;
  detail::MatrixStrides strides_[mask + 1]{};
  plugin::LoopNest<mask + 1> batch_;
};

std::int64_t heads_of(const TensorState& tensor) {
  return tensor.rank() > 2 ? tensor.shape[tensor.shape.size() - 3] : 1;
}

/// How many heads of the query share one of the keys and values, or 1 if they just broadcast.
std::int64_t checked_group(const TensorState& query, const TensorState& key,
                           const TensorState& value) {
  const std::int64_t shared = heads_of(key) == 1 ? heads_of(value) : heads_of(key);
  if (heads_of(value) != 1 && heads_of(value) != shared) {
    fail("{}: the key {} has {} heads and the value {} has {}; they need the same number",
         attention_name, key.text(), heads_of(key), value.text(), heads_of(value));
  }
  const std::int64_t heads = heads_of(query);
  if (heads == shared || heads == 1 || shared == 1) return 1;
  if (shared == 0 || heads < shared || heads % shared != 0) {
    fail("{}: the query's {} heads are not a multiple of the {} heads of the key {} and value {}",
         attention_name, heads, shared, key.text(), value.text());
  }
  return heads / shared;
}

/// The leading axes of the result.
Shape checked_batch(const TensorState& query, const TensorState& key, const TensorState& value,
                    std::int64_t group) {
  Shape batch;
  bool fits = true;
  for (const TensorState* each : {&query, &key, &value}) {
    detail::require_float(attention_name, *each);
    fits = fits && each->rank() >= 2;
    if (!fits) continue;
    Shape leading(std::span(each->shape.data(), each->shape.size() - 2));
    if (group > 1 && !leading.empty()) leading[leading.size() - 1] = heads_of(query);
    fits = detail::try_broadcast(batch, leading);
  }
  if (!fits || query.shape.back() != key.shape.back() ||
      key.shape[key.shape.size() - 2] != value.shape[value.shape.size() - 2]) {
    fail("{}: the query {}, key {} and value {} are not [..., L, E], [..., S, E] and [..., S, V]",
         attention_name, query.text(), key.text(), value.text());
  }
  return batch;
}

/// `mask`, without the axes along which it only repeats itself.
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
  return mask;
}

ScoreRules checked_rules(const AttentionOptions& options, std::int64_t features) {
  const Past& past = options.past;
  const bool is_causal = options.is_causal || options.window;
  if (past.number < 0) fail("{}: `past` is {}", attention_name, past.number);
  if (past.tensor.defined()) {
    const TensorState& count = past.tensor.state();
    if (count.rank() != 0 || (count.dtype != DType::i32 && count.dtype != DType::i64)) {
      fail("{}: `past` is {}, and must be a number, i32[] or i64[]", attention_name, count.text());
    }
    if (!is_causal) fail("{}: a tensor as `past` needs `is_causal` or a `window`", attention_name);
  }
  const std::int64_t window = options.window.value_or(AttentionJob::max_window);
  if (window < 1) fail("{}: `window` is {}, and must be at least 1", attention_name, window);
  if (options.softcap &&
      !(*options.softcap > 0 && std::isnormal(static_cast<float>(*options.softcap)))) {
    fail("{}: `softcap` is {}, and must be positive and finite in f32", attention_name,
         *options.softcap);
  }
  return {.scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(features))),
          .softcap = options.softcap.value_or(0),
          .window = is_causal ? std::min(window, AttentionJob::max_window) : 0,
          .past = past.tensor.defined() ? 0 : std::min(past.number, AttentionJob::max_past)};
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const Tensor* const inputs[] = {&query, &key, &value, &options.mask, &options.past.tensor};
  const Call call(attention_name, inputs, options.stream);
  const std::int64_t group = checked_group(query.state(), key.state(), value.state());
  Shape shape = checked_batch(query.state(), key.state(), value.state(), group);
  const ScoreRules rules = checked_rules(options, query.size(-1));
  shape.push_back(query.size(-2));
  shape.push_back(key.size(-2));
  const Tensor mask = options.mask.defined() ? checked_mask(options.mask, shape) : Tensor();
  shape[shape.size() - 1] = value.size(-1);
  Tensor result =
      call.prepare(options.out, shape, query.dtype(), {.any_layout = true, .any_dtype = true});
  if (result.numel() == 0) return Call::deliver(std::move(result), options.out);

  const Tensor* const operands[] = {&result, &query, &key, &value, &mask, &options.past.tensor};
  const bool has_f64 =
      query.dtype() == DType::f64 || key.dtype() == DType::f64 || value.dtype() == DType::f64;
  if (has_f64 || key.numel() == 0) {
    AttentionCommand::decompose(operands, group, rules);
  } else {
    call.run<AttentionCommand>(operands, group, rules);
  }
  return Call::deliver(std::move(result), options.out);
}

}  // namespace tenon
