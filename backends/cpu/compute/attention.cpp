// Cuts attention into tasks: a block of queries in the heads of one group, which share a pass over
// the keys. If there are few blocks, the keys are split too, and the parts are merged afterwards.
// The cuts depend on the job and not on the threads, and so do the bits of the result.
#include <algorithm>
#include <bit>
#include <cmath>

#include "compute/attention_tile.hpp"
#include "compute/grid.hpp"
#include "compute/jobs.hpp"

namespace tenon::cpu {
namespace {

/// Keys are split until there are this many tasks, which is enough for the largest machines.
constexpr std::int64_t enough_tasks = 128;

/// A part of this many keys takes far longer to read than to merge.
constexpr std::int64_t keys_per_split = 512;

/// With a handful of blocks, halves of this many keys still even out the threads' shares.
constexpr std::int64_t min_keys_per_half = 64;
constexpr std::int64_t handful = 8;

class Attender {
 public:
  Attender(const ComputeContext& context, const AttentionJob& job)
      : context_(context),
        job_(job),
        items_({job.batch.rank - 1, job.batch.extents}),
        group_(job.batch.extents[job.batch.rank - 1]),
        past_(read_past()),
        heads_(std::min(group_, context.attention.panel_rows)),
        queries_(std::min(job.queries, context.attention.panel_rows / heads_)),
        head_blocks_(divide_up(group_, heads_)),
        query_blocks_(divide_up(job.queries, queries_)),
        blocks_(count_of(items_.shape) * head_blocks_ * query_blocks_),
        splits_(count_splits()),
        part_floats_(round_up_to_lines(rows() * (job.value_features + 2) * size_of(DType::f32)) /
                     size_of(DType::f32)) {}

  void run() const {
    ScratchPool part_buffer(
        job_.context, splits_ > 1 ? blocks_ * splits_ * part_floats_ * size_of(DType::f32) : 0);
    const ScratchPool::Lease part_memory(part_buffer);
    auto* const parts = reinterpret_cast<float*>(part_memory.data());
    context_.parallel_for(blocks_ * splits_, cost(), [&](std::int64_t begin, std::int64_t end) {
      AttentionTask next = task_at(begin);
      prefetch_start(job_, next);
      const AttentionTile tile(context_, job_, rows());
      for (; begin < end; ++begin) {
        AttentionTask task = next;
        if (begin + 1 < end) {
          next = task_at(begin + 1);
          task.next = &next;
        }
        splits_ == 1 ? tile.run(task) : run_part(tile, task, parts + begin * part_floats_);
      }
    });
    if (splits_ == 1) return;
    const Cost merging(blocks_ * splits_ * part_floats_ / 16, Tuning::op_setup);
    context_.parallel_for(blocks_, merging, [&](std::int64_t begin, std::int64_t end) {
      for (; begin < end; ++begin) merge(block_at(begin), parts + begin * splits_ * part_floats_);
    });
  }

 private:
  std::int64_t read_past() const {
    const Elements& given = job_.device_past;
    if (given.memory == nullptr) return job_.past;
    std::int64_t past = 0;
    context_.copy(1, 1, {DType::i64, reinterpret_cast<Byte*>(&past), 0},
                  {given.dtype, address_of(given), 0});
    return std::clamp(past, -AttentionJob::max_past, AttentionJob::max_past);
  }

  std::int64_t rows() const { return queries_ * heads_; }

  /// Those that any of `count` queries from `first` sees.
  Range keys_of(std::int64_t first, std::int64_t count) const {
    if (job_.window == 0) return {0, job_.keys};
    return {std::clamp<std::int64_t>(past_ + first + 1 - job_.window, 0, job_.keys),
            std::clamp<std::int64_t>(past_ + first + count, 0, job_.keys)};
  }

  std::int64_t typical_keys() const {
    return keys_of((job_.queries - queries_) / 2, queries_).size();
  }

  /// A power of two, which most counts of cores divide.
  std::int64_t count_splits() const {
    const std::int64_t keys = typical_keys();
    const std::uint64_t least = blocks_ < handful && keys >= 2 * min_keys_per_half ? 2 : 1;
    const std::uint64_t wanted =
        std::min(divide_up(keys, keys_per_split), divide_up(enough_tasks, blocks_));
    return static_cast<std::int64_t>(std::bit_ceil(std::max(least, wanted)));
  }

  Cost cost() const {
    // The limit keeps the estimate from overflowing.
    const std::int64_t elements =
        std::min<std::int64_t>(typical_keys() * (job_.features + job_.value_features), 1LL << 30);
    // Reading an element from memory takes as long as several multiplications by it.
    return {std::min<std::int64_t>(blocks_, 1 << 24) *
                (100 + elements * (rows() + 4) / Tuning::multiplications_per_nanosecond),
            Tuning::op_setup};
  }

  AttentionTask block_at(std::int64_t number) const {
    // Under the causal rule, early blocks are short and late ones long. Taken from both ends by
    // turns, any run of them has about the same cost.
    const std::int64_t turn = number % query_blocks_;
    const std::int64_t query = queries_ * (turn % 2 == 0 ? query_blocks_ - 1 - turn / 2 : turn / 2);
    const std::int64_t head = heads_ * (number / query_blocks_ % head_blocks_);
    const BoxCursor item(items_, number / query_blocks_ / head_blocks_);
    const auto matrices = [&](const Matrices& each, std::int64_t row) -> HeadMatrices {
      if (each.elements.memory == nullptr) return {};
      const std::int64_t stride = each.elements.strides[items_.shape.rank];
      const std::int64_t position =
          item.position(each.elements.strides) + head * stride + row * each.row_stride;
      return {{each.elements.dtype, address_of(each.elements, position), each.row_stride,
               each.column_stride},
              stride};
    };
    const std::int64_t count = std::min(queries_, job_.queries - query);
    return {.queries = count,
            .heads = std::min(heads_, group_ - head),
            .own_key = past_ + query,
            .keys = keys_of(query, count),
            .query = matrices(job_.query, query),
            .key = matrices(job_.key, 0).first,
            .value = matrices(job_.value, 0).first,
            .mask = matrices(job_.mask, query),
            .output = matrices(job_.output, query)};
  }

  AttentionTask task_at(std::int64_t number) const {
    if (splits_ == 1) return block_at(number);
    AttentionTask task = block_at(number / splits_);
    const auto start = [&](std::int64_t split) {
      return task.keys.begin + task.keys.size() * split / splits_;
    };
    task.keys = {start(number % splits_), start(number % splits_ + 1)};
    return task;
  }

  /// A part holds each row's maximum, then each one's total, and then the rows of its result.
  HeadMatrices results_in(float* part, std::int64_t heads) const {
    const std::int64_t width = job_.value_features;
    return {{DType::f32, reinterpret_cast<Byte*>(part + 2 * rows()), heads * width}, width};
  }

  void run_part(const AttentionTile& tile, AttentionTask task, float* part) const {
    task.output = results_in(part, task.heads);
    tile.run(task);
    std::copy_n(tile.maxima(), task.rows(), part);
    std::copy_n(tile.totals(), task.rows(), part + rows());
  }

  /// The mean of the parts' results, by their shares of the softmax. It overwrites the first's.
  void merge(const AttentionTask& block, float* parts) const {
    const std::int64_t width = job_.value_features;
    for (std::int64_t row = 0; row < block.rows(); ++row) {
      const auto of = [&](std::int64_t split) { return parts + split * part_floats_ + row; };
      float maximum = *of(0);
      for (std::int64_t split = 1; split < splits_; ++split)
        maximum = std::max(maximum, *of(split));
      float total = 0;
      for (std::int64_t split = 0; split < splits_; ++split) {
        total += of(split)[rows()] *= std::exp(*of(split) - maximum);
      }
      float* const result = parts + 2 * rows() + row * width;
      for (std::int64_t split = 0; split < splits_ && total != 0; ++split) {
        const float share = of(split)[rows()] / total;
        const float* const values = result + split * part_floats_;
        for (std::int64_t i = 0; i < width; ++i)
          result[i] = (split > 0 ? result[i] : 0) + share * values[i];
      }
    }
    copy_rows(context_, block, width, block.output, results_in(parts, block.heads));
  }

  const ComputeContext& context_;
  const AttentionJob& job_;
  Grid items_;
  std::int64_t group_;
  std::int64_t past_;
  // Of a block.
  std::int64_t heads_;
  std::int64_t queries_;
  // How many there are.
  std::int64_t head_blocks_;
  std::int64_t query_blocks_;
  std::int64_t blocks_;
  std::int64_t splits_;
  std::int64_t part_floats_;
};

}  // namespace

void run(const ComputeContext& context, const AttentionJob& job) { Attender(context, job).run(); }

}  // namespace tenon::cpu
