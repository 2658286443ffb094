// Copies of jobs that outlive their calls.
#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <new>
#include <type_traits>
#include <utility>

#include "simd/kernels.hpp"
#include "tenon/plugin/families.hpp"

namespace tenon::cpu {

/// Lays objects side by side, in the order in which a replay reads them.
class JobStore {
 public:
  template <class T, class... Arguments>
  T& make(Arguments&&... arguments) {
    static_assert(std::is_trivially_destructible_v<T>);
    return *new (memory_.allocate(sizeof(T), alignof(T))) T{std::forward<Arguments>(arguments)...};
  }

  /// Aligned to a cache line.
  Byte* allocate(std::size_t bytes) {
    return static_cast<Byte*>(memory_.allocate(bytes, cache_line));
  }

  /// Points `array` at a copy of its first `count` items, and gives that copy.
  template <class T>
  T* keep(const T*& array, std::size_t count) {
    if (array == nullptr || count == 0) return nullptr;
    auto* const copy = static_cast<T*>(memory_.allocate(count * sizeof(T), alignof(T)));
    std::uninitialized_copy_n(array, count, copy);
    array = copy;
    return copy;
  }

  /// A copy of `job` and of the arrays that it points to.
  template <class Job>
  Job& keep(const Job& job) {
    Job& copy = make<Job>(job);
    keep_arrays(copy);
    return copy;
  }

 private:
  void keep_strides(int count, auto&... operands) {
    ((operands.memory != nullptr ? keep(operands.strides, count) : nullptr), ...);
  }
  void keep_axes(JobShape& shape, auto&... operands) {
    keep(shape.extents, shape.rank);
    keep_strides(shape.rank, operands...);
  }

  void keep_arrays(CopyJob& job) { keep_axes(job.shape, job.source, job.destination); }
  void keep_arrays(FillJob& job) { keep_axes(job.shape, job.destination); }
  void keep_arrays(MapJob& job) {
    keep_axes(job.shape, job.output);
    Elements* const inputs = keep(job.inputs, job.input_count);
    for (int i = 0; i < job.input_count; ++i) keep_strides(job.shape.rank, inputs[i]);
    keep(job.instructions, job.instruction_count);
  }
  void keep_arrays(ReduceJob& job) {
    keep_axes(job.kept, job.input, job.output);
    keep(job.reduced.extents, job.reduced.rank);
    keep(job.reduced_strides, job.reduced.rank);
  }
  void keep_arrays(ScanJob& job) { keep_strides(1, job.rows.input); }
  void keep_arrays(TopJob& job) { keep_strides(1, job.rows.input); }
  void keep_arrays(NormalizeJob& job) { keep_strides(1, job.rows.input); }
  void keep_arrays(GenerateJob& /*job*/) {}
  void keep_arrays(IndexJob& job) { keep_axes(job.shape, job.plain, job.indices, job.indexed); }
  void keep_arrays(IndexAddJob& job) { keep_axes(job.shape, job.plain, job.indices, job.indexed); }
  void keep_arrays(NonzeroJob& job) { keep(job.shape.extents, job.shape.rank); }
  void keep_arrays(MatmulJob& job) {
    keep_axes(job.batch, job.left.elements, job.right.elements, job.output.elements);
  }
  void keep_arrays(FusedMatmulJob& job) {
    keep_arrays(job.product);
    keep_strides(job.product.batch.rank, job.residual.elements);
  }
  void keep_arrays(ConvolutionJob& job) {
    keep_strides(4, job.input, job.residual, job.output);
    keep_strides(5, job.weight);
    keep_strides(1, job.bias);
  }
  void keep_arrays(QuantizedLinearJob& job) {
    keep_strides(2, job.input, job.output);
    keep_strides(1, job.bias);
  }
  void keep_arrays(DequantizeJob& /*job*/) {}
  void keep_arrays(QuantizeJob& job) { keep_strides(1, job.input); }
  void keep_arrays(AttentionJob& job) {
    keep_axes(job.batch, job.query.elements, job.key.elements, job.value.elements,
              job.mask.elements, job.output.elements);
  }
  void keep_arrays(ResampleJob& job) { keep_strides(2, job.rows.weights, job.columns.weights); }
  void keep_arrays(ChannelNormJob& /*job*/) {}
  void keep_arrays(RopeJob& job) {
    keep_axes(job.shape, job.input, job.positions, job.output);
    keep_strides(1, job.frequencies);
  }

  std::pmr::monotonic_buffer_resource memory_{std::pmr::new_delete_resource()};
};

}  // namespace tenon::cpu
