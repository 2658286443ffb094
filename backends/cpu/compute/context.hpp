// What the ops work with: kernels, threads, the copy engine and scratch memory.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <mutex>

#include "layout/copy.hpp"
#include "local_buffer.hpp"
#include "simd/compute_kernels.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon::cpu {

constexpr std::int64_t size_of(DType dtype) { return bits_of(dtype) / 8; }
constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) {
  return a <= b ? 1 : (a + b - 1) / b;
}

/// The size of equal parts of `total`, a multiple of `unit` unless there is just one.
constexpr std::int64_t even_share(std::int64_t total, std::int64_t limit, std::int64_t unit) {
  return total <= limit ? total : divide_up(total, divide_up(total, limit) * unit) * unit;
}

/// Elements with two strides.
struct Matrix {
  DType dtype;
  Byte* address;
  std::int64_t row_stride;
  std::int64_t column_stride = 1;

  Matrix from(std::int64_t row, std::int64_t column) const {
    return {dtype, address + (row * row_stride + column * column_stride) * size_of(dtype),
            row_stride, column_stride};
  }
};

struct CopyAxis {
  std::int64_t extent;
  std::int64_t to_stride;
  std::int64_t from_stride;
};

struct ComputeContext {
  /// See `ThreadPool` and threads/schedule.hpp.
  template <class Body>
  void parallel_for(std::int64_t count, Cost cost, const Body& body) const {
    threads.parallel_for(count, is_serial ? 0 : cost, body);
  }
  std::int64_t threads_for(Cost cost) const {
    return is_serial ? 1 : cpu::threads_for(tuning, cost);
  }
  std::int64_t tasks_for(Cost cost) const { return is_serial ? 1 : cpu::tasks_for(tuning, cost); }

  /// Whether a job that reads and writes so much should write past the caches.
  bool should_stream(std::int64_t bytes) const { return bytes > tuning.l3_bytes; }

  /// How far ahead such a job should prefetch. Within the second-level cache, that gains nothing.
  std::int64_t prefetch_distance(std::int64_t bytes) const {
    return bytes > 2 * tuning.l2_bytes ? bytes_ahead : 0;
  }

  // Converting copies on this thread. The destination is operand 0 of the nest.
  void copy(plugin::LoopNest<2>& nest, const Elements& to, const Elements& from) const;
  void copy(std::initializer_list<CopyAxis> axes, const Elements& to, const Elements& from) const;
  void copy(std::int64_t rows, std::int64_t columns, const Matrix& to, const Matrix& from) const;

  const ComputeKernels& kernels;
  const ProductKernels& products;
  const QuantKernels& quant;
  const QuantizeKernels& quantizers;
  const AttentionKernels& attention;
  const ImageKernels& images;
  const ConvolutionKernels& convolution;
  CopyEngine& engine;
  ThreadPool& threads;
  const Tuning& tuning;
  bool is_serial = false;  ///< For one thread's part of a parallel job.
};

/// Aligned buffers of one size, of which a job needs no more than it has threads.
class ScratchPool {
 public:
  /// Up to `max_local_bytes`, a buffer is its thread's own, and so stays in that core's cache.
  ScratchPool(const JobContext& context, std::int64_t bytes,
              std::int64_t max_local_bytes = 32 << 10)
      : context_(context), bytes_(bytes), is_local_(bytes <= max_local_bytes) {}

  /// One task's buffer, as a local variable.
  class Lease {
   public:
    [[gnu::always_inline]] explicit Lease(ScratchPool& pool)
        : pool_(pool),
          local_(pool.is_local_ ? pool.bytes_ : 0),
          data_(pool.is_local_ ? local_.data() : pool.take()) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    [[gnu::always_inline]] ~Lease() {
      if (data_ != local_.data()) pool_.release(data_);
    }

    Byte* data() const { return data_; }

   private:
    ScratchPool& pool_;
    LocalBuffer local_;
    Byte* data_;
  };

 private:
  Byte* take();
  void release(Byte* buffer) noexcept;

  JobContext context_;
  std::int64_t bytes_;
  bool is_local_;
  std::mutex mutex_;
  Byte* idle_ = nullptr;  ///< Each idle buffer starts with the address of the next.
};

}  // namespace tenon::cpu
