// Attention as the graph that cuDNN's flash engines recognise.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "dnn.hpp"
#include "dnn_routes.hpp"

namespace tenon::cuda {
namespace {

enum AttentionOperand { query, key, value, output, scale, hidden_score, key_count, query_count };

/// Which keys a query sees: all, or those up to a diagonal that starts in that corner.
enum Diagonal { no_diagonal, top_left, bottom_right };

/// As [batch, heads, rows, columns]. The heads are the last `head_axes` of the job's batch, of
/// which a key or a value `is_shared` along the last.
std::optional<DnnOperand> as_heads(const AttentionJob& job, const Matrices& each, int head_axes,
                                   bool is_shared, std::int64_t rows, std::int64_t columns) {
  const int last = job.batch.rank - 1;
  const std::int64_t* const strides = each.elements.strides;
  const std::int64_t group = is_shared ? 1 : job.batch.extents[last];
  DnnOperand operand{CUDNN_DATA_BFLOAT16,
                     {1, group, rows, columns},
                     {0, strides[last], each.row_stride, each.column_stride},
                     address_of(each.elements)};
  if (head_axes == 2) {
    const std::int64_t key_heads = job.batch.extents[last - 1];
    if (group > 1 && key_heads > 1 && strides[last - 1] != group * strides[last])
      return std::nullopt;
    operand.extents[1] *= key_heads;
    if (group == 1) operand.strides[1] = strides[last - 1];
  }
  if (job.batch.rank > head_axes) {
    operand.extents[0] = job.batch.extents[0];
    operand.strides[0] = strides[0];
  }
  // Rows are read in aligned runs of 16 bytes. An axis of one element may have any stride.
  std::int64_t span = columns;
  for (int axis = 2; axis >= 0; --axis) {
    std::int64_t& stride = operand.strides[axis];
    if (operand.extents[axis] == 1) stride = padded(span);
    if (stride <= 0 || stride % 8 != 0) return std::nullopt;
    span += stride * (operand.extents[axis] - 1);
  }
  constexpr std::int64_t max_grid_side = 65535;
  const bool fits = each.elements.dtype == DType::bf16 && each.column_stride == 1 &&
                    columns % 8 == 0 && span <= std::numeric_limits<std::int32_t>::max() &&
                    std::max(operand.extents[0], operand.extents[1]) <= max_grid_side;
  return fits && operand.is_aligned() ? std::optional(operand) : std::nullopt;
}

/// The query, the transposed key, the value and the output; or none.
std::vector<DnnOperand> matrices_of(const AttentionJob& job, std::int64_t keys) {
  for (int head_axes = 2; head_axes >= std::max(job.batch.rank - 1, 1); --head_axes) {
    const auto q = as_heads(job, job.query, head_axes, false, job.queries, job.features);
    auto k = as_heads(job, job.key, head_axes, true, keys, job.features);
    const auto v = as_heads(job, job.value, head_axes, true, keys, job.value_features);
    const auto o = as_heads(job, job.output, head_axes, false, job.queries, job.value_features);
    if (!q || !k || !v || !o) continue;
    std::swap(k->extents[2], k->extents[3]);
    std::swap(k->strides[2], k->strides[3]);
    return {*q, *k, *v, *o};
  }
  return {};
}

DnnGraph::Tensor hide_later_keys(DnnGraph& graph, const DnnGraph::Tensor& scores,
                                 Diagonal diagonal) {
  const auto integers = [&] { return graph.like(scores, CUDNN_DATA_INT32); };
  DnnGraph::Tensor row =
      graph.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, integers(), CUDNN_DATA_FLOAT, 2);
  const DnnGraph::Tensor column =
      graph.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, integers(), CUDNN_DATA_FLOAT, 3);
  if (diagonal == bottom_right) {
    row = graph.pointwise(CUDNN_POINTWISE_ADD, {row, graph.operand(key_count)}, integers(),
                          CUDNN_DATA_INT32);
    row = graph.pointwise(CUDNN_POINTWISE_SUB, {row, graph.operand(query_count)}, integers(),
                          CUDNN_DATA_INT32);
  }
  const DnnGraph::Tensor is_seen =
      graph.pointwise(CUDNN_POINTWISE_CMP_GE, {row, column}, graph.like(scores, CUDNN_DATA_BOOLEAN),
                      CUDNN_DATA_BOOLEAN);
  return graph.pointwise(CUDNN_POINTWISE_BINARY_SELECT,
                         {scores, graph.operand(hidden_score), is_seen});
}

void build_attention(DnnGraph& graph, Diagonal diagonal) {
  DnnAxes extents = graph.operand(query).extents;
  extents[3] = graph.operand(key).extents[3];
  DnnGraph::Tensor scores = graph.intermediate(CUDNN_DATA_FLOAT, extents, packed_strides(extents));
  graph.multiply(graph.operand(query), graph.operand(key), scores);
  scores = graph.pointwise(CUDNN_POINTWISE_MUL, {scores, graph.operand(scale)});
  if (diagonal != no_diagonal) scores = hide_later_keys(graph, scores, diagonal);

  const DnnGraph::Tensor top = graph.reduce_rows(CUDNN_REDUCE_TENSOR_MAX, scores);
  const DnnGraph::Tensor powers =
      graph.pointwise(CUDNN_POINTWISE_EXP, {graph.pointwise(CUDNN_POINTWISE_SUB, {scores, top})});
  const DnnGraph::Tensor sum = graph.reduce_rows(CUDNN_REDUCE_TENSOR_ADD, powers);
  // Nothing reads the logarithm of the sum, but without it no engine takes the graph.
  graph.pointwise(CUDNN_POINTWISE_ADD, {top, graph.pointwise(CUDNN_POINTWISE_LOG, {sum})});
  const DnnGraph::Tensor weights =
      graph.pointwise(CUDNN_POINTWISE_DIV, {powers, sum}, graph.like(powers, CUDNN_DATA_BFLOAT16));
  graph.multiply(weights, graph.operand(value), graph.operand(output));
}

}  // namespace

// Only in bf16: cuDNN rounds the weights to the operands' dtype, which f16's bound does not allow.
bool try_dnn_attention(const DnnSource& source, const Steps& steps, const AttentionJob& job) {
  auto factor = static_cast<float>(job.scale);
  const std::int64_t keys = job.window != 0 ? job.past + job.queries : job.keys;
  if (job.mask.elements.memory != nullptr || job.softcap != 0 || factor < 0 ||
      !std::isnormal(factor) || keys > job.keys || (job.window != 0 && job.window < keys)) {
    return false;
  }
  std::vector<DnnOperand> operands = matrices_of(job, keys);
  Dnn* const dnn = operands.empty() ? nullptr : source();
  if (dnn == nullptr) return false;

  const Diagonal diagonal = job.window == 0 ? no_diagonal : job.past == 0 ? top_left : bottom_right;
  float hidden = -std::numeric_limits<float>::infinity();
  std::int32_t counts[] = {static_cast<std::int32_t>(keys), static_cast<std::int32_t>(job.queries)};
  operands.push_back(DnnOperand::number(factor));
  if (diagonal != no_diagonal) operands.push_back(DnnOperand::number(hidden));
  if (diagonal == bottom_right) {
    for (std::int32_t& count : counts) operands.push_back(DnnOperand::number(count));
  }
  const std::vector<std::int64_t> settings = {diagonal, job.features, job.value_features,
                                              operands[query].extents[1], operands[key].extents[1]};
  gpu::Launcher launcher(steps.kernels, job.context);
  return dnn->try_run(launcher, {"attention", std::move(operands), settings, true,
                                 [&](DnnGraph& graph) { build_attention(graph, diagonal); }});
}

}  // namespace tenon::cuda
