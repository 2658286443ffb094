// Attention of a few queries, in all the heads of a group, over a range of keys.
#pragma once

#include <cstdint>

#include "compute/context.hpp"
#include "simd/attention_kernels.hpp"
#include "tenon/plugin/attention.hpp"

namespace tenon::cpu {

/// A matrix for each head of a group.
struct HeadMatrices {
  Matrix first;
  std::int64_t head_stride;
};

/// Its rows are numbered `query * heads + head`. The matrices start at its first query and head,
/// and at the job's first key.
struct AttentionTask {
  std::int64_t rows() const { return queries * heads; }

  std::int64_t queries;
  std::int64_t heads;
  std::int64_t own_key;  ///< The last that the first query sees, if the job has a window.
  Range keys;
  HeadMatrices query;
  Matrix key;
  Matrix value;
  HeadMatrices mask;
  HeadMatrices output;
  const AttentionTask* next = nullptr;  ///< The thread's, if it has one.
};

/// Converts `columns` of each row of `task`.
void copy_rows(const ComputeContext& context, const AttentionTask& task, std::int64_t columns,
               const HeadMatrices& to, const HeadMatrices& from);

/// Prefetches the first keys and values of a thread's first task. The kernels prefetch the rest.
void prefetch_start(const AttentionJob& job, const AttentionTask& task);

/// Takes the keys a block at a time, with a running softmax. With many rows, each has a lane, and
/// so the softmax needs no sums across lanes. With few, the lanes run along the keys and features,
/// and the cache is decoded in registers.
class AttentionTile {
 public:
  /// For tasks of up to `rows` rows. It must be a local variable.
  AttentionTile(const ComputeContext& context, const AttentionJob& job, std::int64_t rows);

  void run(const AttentionTask& task) const;

  // Of each row of the last task: its greatest score, and the sum of `exp(score - maximum)`.
  const float* maxima() const { return floats(maxima_); }
  const float* totals() const { return floats(totals_); }

 private:
  /// How a buffer holds a value for each row and column.
  struct Layout {
    std::int64_t row_stride;
    std::int64_t column_stride;
    std::int64_t size;
  };

  static float* floats(const LocalBuffer& buffer) {
    return reinterpret_cast<float*>(buffer.data());
  }
  std::int64_t bytes_for(std::int64_t rows, std::int64_t columns) const;
  std::int64_t padded(std::int64_t count) const {
    return (count + kernels_.lanes - 1) & -kernels_.lanes;
  }
  Layout layout_of(const AttentionTask& task, std::int64_t columns) const;
  HeadMatrices in_buffer(const AttentionTask& task, const LocalBuffer& buffer,
                         std::int64_t columns) const;
  Matrix staged(const Matrix& block, std::int64_t rows, std::int64_t columns, bool must_copy) const;

  void load_queries(const AttentionTask& task) const;
  void score(const AttentionTask& task, Range keys) const;
  void hide_outside_windows(const AttentionTask& task, Range keys) const;
  void add_block(const AttentionTask& task, Range keys, SoftmaxTile softmax) const;
  void add_values(const SoftmaxTile& softmax, const Matrix& values,
                  const Matrix& next_values) const;

  const ComputeContext& context_;
  const AttentionKernels& kernels_;
  const AttentionJob& job_;
  bool by_lanes_;
  bool has_pairs_;  ///< Whether the products are of bf16, two to a lane.
  std::int64_t block_keys_;
  LocalBuffer maxima_;
  LocalBuffer totals_;
  LocalBuffer queries_;
  LocalBuffer sums_;
  LocalBuffer scores_;
  LocalBuffer mask_;
  LocalBuffer staged_;
  LocalBuffer paired_;
};

}  // namespace tenon::cpu
