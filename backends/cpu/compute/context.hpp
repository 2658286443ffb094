// What the ops work with: kernels, threads, the copy engine and scratch memory.
#pragma once

#include <cstdint>
#include <mutex>

#include "float_environment.hpp"
#include "layout/copy.hpp"
#include "simd/compute_kernels.hpp"
#include "tenon/plugin/loop_nest.hpp"

namespace tenon::cpu {

constexpr std::int64_t size_of(DType dtype) { return bits_of(dtype) / 8; }
constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) {
  return a <= b ? 1 : (a + b - 1) / b;
}
constexpr std::int64_t round_up_to_lines(std::int64_t bytes) {
  return (bytes + cache_line - 1) & -cache_line;
}

/// Roughly, on one core.
constexpr std::int64_t nanoseconds_to_move(std::int64_t bytes) { return bytes / 128; }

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

struct ComputeContext {
  /// For a job that is as quick as a copy. A thread finds it and its plan through several pointers,
  /// each a line of the caller's cache, so sharing it takes more work to repay.
  static constexpr std::int64_t if_worth_sharing(std::int64_t nanoseconds) {
    return nanoseconds >= 3 * ThreadPool::min_parallel_nanoseconds ? nanoseconds : 0;
  }

  /// Covers [0, count) with calls of `body(begin, end)`, in the default floating-point environment.
  /// `nanoseconds` is the whole job's time on one core, which sets the number of threads. Rethrows
  /// what a call throws.
  template <class Body>
  void parallel_for(std::int64_t count, std::int64_t nanoseconds, const Body& body) const {
    if (count == 1 || nanoseconds < ThreadPool::min_parallel_nanoseconds) {
      const DefaultFloatEnvironment environment;
      return body(std::int64_t{0}, count);
    }
    run_parallel(count, nanoseconds, &body,
                 [](const void* erased, std::int64_t begin, std::int64_t end) {
                   (*static_cast<const Body*>(erased))(begin, end);
                 });
  }

  /// How many threads `parallel_for` uses for so much work, if it has enough items.
  std::int64_t threads_for(std::int64_t nanoseconds) const {
    return threads.threads_for(nanoseconds);
  }

  /// Whether a job that reads and writes so much should write past the caches.
  bool should_stream(std::int64_t bytes) const { return bytes > cache_bytes; }

  // Converting copies on this thread. The destination is operand 0 of the nest.
  void copy(plugin::LoopNest<2>& nest, const Elements& to, const Elements& from) const;
  void copy(std::int64_t rows, std::int64_t columns, const Matrix& to, const Matrix& from) const;

  void run_parallel(std::int64_t count, std::int64_t nanoseconds, const void* body,
                    void (*call)(const void*, std::int64_t, std::int64_t)) const;

  const ComputeKernels& kernels;
  const ProductKernels& products;
  const QuantKernels& quant;
  CopyEngine& engine;
  ThreadPool& threads;
  std::int64_t cache_bytes;
};

/// Aligned buffers of one size, of which a job needs no more than it has threads.
class ScratchPool {
 public:
  ScratchPool(const JobContext& context, std::int64_t bytes) : context_(context), bytes_(bytes) {}

  /// One task's buffer. A small one is on the stack.
  class Lease {
   public:
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): it is scratch.
    explicit Lease(ScratchPool& buffers)
        : buffers_(buffers), data_(buffers.bytes_ <= local_bytes ? local_ : buffers.take()) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
      if (data_ != local_) buffers_.release(data_);
    }

    Byte* data() const { return data_; }

   private:
    static constexpr std::int64_t local_bytes = 16 << 10;

    ScratchPool& buffers_;
    Byte* data_;
    alignas(cache_line) Byte local_[local_bytes];
  };

 private:
  Byte* take();
  void release(Byte* buffer) noexcept;

  JobContext context_;
  std::int64_t bytes_;
  std::mutex mutex_;
  Byte* idle_ = nullptr;  ///< Each idle buffer starts with the address of the next.
};

}  // namespace tenon::cpu
