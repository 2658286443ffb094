#include "compute/attention_tile.hpp"

#include <algorithm>
#include <bit>
#include <bitset>
#include <limits>
#include <utility>

namespace tenon::cpu {
namespace {

constexpr float hidden_score = -std::numeric_limits<float>::infinity();
constexpr std::int64_t float_bytes = sizeof(float);

/// A block's scores stay in the first-level cache. It is a multiple of the panel kernel's strip.
constexpr std::int64_t max_block_keys = 96;

/// With few rows, a block of keys and one of values are in the first-level cache while the next two
/// are fetched.
std::int64_t streamed_block_keys(const AttentionJob& job) {
  return job.features * size_of(job.key.elements.dtype) <= 3 * cache_line ? 64 : 32;
}

/// While a kernel reads `block`, it fetches the same rows of `next`, this many bytes away.
std::int64_t distance_to_fetch(const Matrix& block, const Matrix& next) {
  if (next.address == nullptr || next.dtype != block.dtype || next.row_stride != block.row_stride)
    return 0;
  return std::bit_cast<std::intptr_t>(next.address) - std::bit_cast<std::intptr_t>(block.address);
}

/// The keys or the values that the thread reads after `keys`. Null if there are none.
Matrix block_after(const AttentionTask& task, Range keys, Matrix AttentionTask::*which) {
  if (keys.end < task.keys.end) return (task.*which).from(keys.end, 0);
  return task.next != nullptr ? (task.next->*which).from(task.next->keys.begin, 0) : Matrix{};
}

bool is_in_pairs(const Matrices& each) {
  return each.elements.dtype == DType::bf16 && each.column_stride == 1;
}

}  // namespace

void copy_rows(const ComputeContext& context, const AttentionTask& task, std::int64_t columns,
               const HeadMatrices& to, const HeadMatrices& from) {
  if (task.queries == 1) {
    const auto heads = [](const HeadMatrices& each) {
      return Matrix{each.first.dtype, each.first.address, each.head_stride,
                    each.first.column_stride};
    };
    return context.copy(task.heads, columns, heads(to), heads(from));
  }
  plugin::LoopNest<2> nest;
  nest.add(task.queries, [&](int i) { return (i == 0 ? to : from).first.row_stride; });
  nest.add(task.heads, [&](int i) { return (i == 0 ? to : from).head_stride; });
  nest.add(columns, [&](int i) { return (i == 0 ? to : from).first.column_stride; });
  context.copy(nest, {to.first.dtype, to.first.address}, {from.first.dtype, from.first.address});
}

void prefetch_start(const AttentionJob& job, const AttentionTask& task) {
  const std::int64_t keys = std::min(task.keys.size(), streamed_block_keys(job));
  for (const auto& [rows, columns] :
       {std::pair{task.key, job.features}, {task.value, job.value_features}}) {
    if (rows.row_stride != columns) continue;
    prefetch_range(rows.from(task.keys.begin, 0).address, keys * columns * size_of(rows.dtype));
  }
}

AttentionTile::AttentionTile(const ComputeContext& context, const AttentionJob& job,
                             std::int64_t rows)
    : context_(context),
      kernels_(context.attention),
      job_(job),
      // With fewer rows, too many lanes of a vector would be idle.
      by_lanes_(rows > kernels_.lanes * 3 / 4),
      has_pairs_(by_lanes_ && kernels_.pairs.score != nullptr && job.features % 2 == 0 &&
                 is_in_pairs(job.query) && is_in_pairs(job.key) && is_in_pairs(job.value)),
      block_keys_(by_lanes_ ? max_block_keys : streamed_block_keys(job)),
      maxima_(padded(rows) * float_bytes),
      totals_(padded(rows) * float_bytes),
      queries_(bytes_for(rows, job.features)),
      sums_(bytes_for(rows, job.value_features)),
      scores_(bytes_for(rows, block_keys_)),
      mask_(job.mask.elements.memory != nullptr ? bytes_for(rows, block_keys_) : 0),
      staged_(std::min(block_keys_, job.keys) * std::max(job.features, job.value_features) *
              float_bytes),
      paired_(has_pairs_ ? block_keys_ / 2 * padded(job.value_features) * float_bytes : 0) {}

std::int64_t AttentionTile::bytes_for(std::int64_t rows, std::int64_t columns) const {
  return (by_lanes_ ? padded(rows) * columns : rows * padded(columns)) * float_bytes;
}

AttentionTile::Layout AttentionTile::layout_of(const AttentionTask& task,
                                               std::int64_t columns) const {
  if (by_lanes_) return {1, padded(task.rows()), padded(task.rows()) * columns};
  return {padded(columns), 1, padded(columns) * task.rows()};
}

HeadMatrices AttentionTile::in_buffer(const AttentionTask& task, const LocalBuffer& buffer,
                                      std::int64_t columns) const {
  const Layout layout = layout_of(task, columns);
  return {{DType::f32, buffer.data(), task.heads * layout.row_stride, layout.column_stride},
          layout.row_stride};
}

/// A block of keys or values as the kernels read it: where it is, or else in a buffer.
Matrix AttentionTile::staged(const Matrix& block, std::int64_t rows, std::int64_t columns,
                             bool must_copy) const {
  const DType dtype = has_pairs_ ? DType::bf16 : DType::f32;
  // Rows that are far apart would collide in the cache, which matters if they are read many times.
  const bool is_ready = by_lanes_ ? block.dtype == dtype && block.row_stride == columns
                                  : kernels_.dot_keys[slot(block.dtype)] != nullptr;
  if (is_ready && block.column_stride == 1 && !must_copy) return block;
  const Matrix copied{dtype, staged_.data(), columns};
  context_.copy(rows, columns, copied, block);
  return copied;
}

void AttentionTile::load_queries(const AttentionTask& task) const {
  const std::int64_t columns = has_pairs_ ? job_.features / 2 : job_.features;
  const Layout layout = layout_of(task, columns);
  if (layout.size != task.rows() * columns) std::fill_n(floats(queries_), layout.size, 0.0F);
  const HeadMatrices to = in_buffer(task, queries_, columns);
  if (!has_pairs_) return copy_rows(context_, task, columns, to, task.query);
  const Matrix& from = task.query.first;
  const std::int64_t extents[] = {task.queries, task.heads, columns, 2};
  const std::int64_t strides[2][4] = {{2 * task.heads, 2, 2 * layout.column_stride, 1},
                                      {from.row_stride, task.query.head_stride, 2, 1}};
  plugin::LoopNest<2> nest;
  for (int axis = 0; axis < 4; ++axis)
    nest.add(extents[axis], [&](int i) { return strides[i][axis]; });
  context_.copy(nest, {DType::bf16, to.first.address}, {DType::bf16, from.address});
}

void AttentionTile::score(const AttentionTask& task, Range keys) const {
  const Matrix block = staged(task.key.from(keys.begin, 0), keys.size(), job_.features, false);
  const std::int64_t stride = block.row_stride * size_of(block.dtype);
  const auto scale = static_cast<float>(job_.scale);
  float* const scores = floats(scores_);
  if (by_lanes_) {
    (has_pairs_ ? kernels_.pairs : kernels_.floats)
        .score({keys.size(), has_pairs_ ? job_.features / 2 : job_.features, task.rows(),
                block.address, stride, float_bytes, floats(queries_), scores, scale});
  } else {
    kernels_.dot_keys[slot(block.dtype)](
        {task.rows(), keys.size(), job_.features, floats(queries_), block.address, stride,
         distance_to_fetch(block, block_after(task, keys, &AttentionTask::key)), block.dtype,
         scores, scale});
  }
  const std::int64_t size = layout_of(task, keys.size()).size;
  if (job_.softcap != 0) kernels_.soft_cap(scores, size, static_cast<float>(job_.softcap));
  if (job_.mask.elements.memory != nullptr) {
    if (size != task.rows() * keys.size()) std::fill_n(floats(mask_), size, 0.0F);
    const HeadMatrices mask{task.mask.first.from(0, keys.begin), task.mask.head_stride};
    copy_rows(context_, task, keys.size(), in_buffer(task, mask_, keys.size()), mask);
    kernels_.apply_mask(scores, floats(mask_), size, mask.first.dtype == DType::boolean);
  }
  hide_outside_windows(task, keys);
}

/// And the padding past the last key.
void AttentionTile::hide_outside_windows(const AttentionTask& task, Range keys) const {
  const Layout layout = layout_of(task, keys.size());
  const auto keep = [&](std::int64_t line, std::int64_t length, Range seen) {
    float* const start = floats(scores_) + line * length;
    std::fill(start, start + seen.begin, hidden_score);
    std::fill(start + seen.end, start + length, hidden_score);
  };
  const auto window_to = [&](std::int64_t last, std::int64_t count) {
    if (job_.window == 0) return Range{0, count};
    return Range{std::clamp<std::int64_t>(last + 1 - job_.window, 0, count),
                 std::clamp<std::int64_t>(last + 1, 0, count)};
  };
  const std::int64_t own = task.own_key - keys.begin;
  if (!by_lanes_) {
    for (std::int64_t query = 0, row = 0; query < task.queries; ++query) {
      const Range seen = window_to(own + query, keys.size());
      for (std::int64_t head = 0; head < task.heads; ++head) keep(row++, layout.row_stride, seen);
    }
    return;
  }
  const Range common{window_to(own + task.queries - 1, keys.size()).begin,
                     window_to(own, keys.size()).end};
  for (std::int64_t key = 0; key < keys.size() && common.size() < keys.size(); ++key) {
    if (key >= common.begin && key < common.end) continue;
    const Range queries = window_to(key - own + job_.window - 1, task.queries);
    keep(key, layout.column_stride, {queries.begin * task.heads, queries.end * task.heads});
  }
}

void AttentionTile::add_values(const SoftmaxTile& softmax, const Matrix& values,
                               const Matrix& next_values) const {
  const std::int64_t width = job_.value_features;
  const std::int64_t stride = values.row_stride * size_of(values.dtype);
  if (has_pairs_) {
    kernels_.pairs.weigh(softmax);
    kernels_.pair_rows(values.address, stride, softmax.keys, width, floats(paired_));
    kernels_.pairs.add_values({width, (softmax.keys + 1) / 2, softmax.rows, paired_.data(),
                               float_bytes, padded(width) * float_bytes, softmax.scores,
                               softmax.sums});
  } else if (by_lanes_) {
    kernels_.floats.weigh(softmax);
    kernels_.floats.add_values({width, softmax.keys, softmax.rows, values.address, float_bytes,
                                stride, softmax.scores, softmax.sums});
  } else {
    kernels_.weigh_by_rows(softmax);
    context_.products.by_rows[slot(values.dtype)](
        {.rows = softmax.rows,
         .columns = width,
         .depth = softmax.keys,
         .left = scores_.data(),
         .left_stride = padded(softmax.keys) * float_bytes,
         .right = values.address,
         .right_stride = stride,
         .panel_stride = context_.products.panel_columns[0] * size_of(values.dtype),
         .ahead = distance_to_fetch(values, next_values),
         .right_dtype = values.dtype,
         .start = sums_.data(),
         .start_stride = padded(width) * float_bytes,
         .out = sums_.data(),
         .out_stride = padded(width) * float_bytes});
  }
}

void AttentionTile::add_block(const AttentionTask& task, Range keys, SoftmaxTile softmax) const {
  softmax.keys = keys.size();
  score(task, keys);
  // A value that the mask hides from every row may be NaN, which a weight of 0 would not remove.
  std::bitset<max_block_keys> unseen;
  if (job_.mask.elements.memory != nullptr) {
    const Layout layout = layout_of(task, keys.size());
    for (std::int64_t key = 0; key < keys.size(); ++key) {
      const float* const scores = softmax.scores + key * layout.column_stride;
      std::int64_t rows = softmax.rows;
      while (rows > 0 && scores[(rows - 1) * layout.row_stride] == hidden_score) --rows;
      unseen[key] = rows == 0;
    }
    if (std::cmp_equal(unseen.count(), keys.size())) return;
  }
  const Matrix values =
      staged(task.value.from(keys.begin, 0), keys.size(), job_.value_features, unseen.any());
  for (std::int64_t key = 0; unseen.any() && key < keys.size(); ++key) {
    if (unseen[key]) std::fill(values.from(key, 0).address, values.from(key + 1, 0).address, 0);
  }
  add_values(softmax, values, block_after(task, keys, &AttentionTask::value));
}

void AttentionTile::run(const AttentionTask& task) const {
  const std::int64_t width = job_.value_features;
  const SoftmaxTile softmax{
      task.rows(), 0, width, floats(scores_), floats(maxima_), floats(totals_), floats(sums_)};
  std::fill_n(softmax.maxima, padded(softmax.rows), std::numeric_limits<float>::lowest());
  std::fill_n(softmax.totals, padded(softmax.rows), 0.0F);
  std::fill_n(softmax.sums, layout_of(task, width).size, 0.0F);
  load_queries(task);
  for (std::int64_t first = task.keys.begin; first < task.keys.end; first += block_keys_) {
    add_block(task, {first, std::min(first + block_keys_, task.keys.end)}, softmax);
  }
  (by_lanes_ ? kernels_.finish_by_lanes : kernels_.finish_by_rows)(softmax);
  copy_rows(context_, task, width, task.output, in_buffer(task, sums_, width));
}

}  // namespace tenon::cpu
