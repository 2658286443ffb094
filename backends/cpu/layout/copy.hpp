// The strided engine's front: every copy and fill of the cpu.
#pragma once

#include "convert/converter.hpp"
#include "layout/plan.hpp"
#include "tenon/plugin/transfer.hpp"
#include "thread_pool.hpp"

namespace tenon::cpu {

class CopyEngine {
 public:
  /// A job that moves more than `cache_bytes` writes past the caches.
  CopyEngine(const InstructionSet& instructions, ThreadPool& threads, std::int64_t cache_bytes);

  void copy(const CopyJob& job);
  void fill(const FillJob& job);

  /// On this thread alone.
  void copy_serial(const CopyJob& job, const Converter& converter, CacheLevel level);

  const Converter& converter(DType from, DType to) { return converters_.get(from, to, false); }

  /// For rows of so many neighbouring bytes. Null if there is none.
  RowKernel row_copier(std::int64_t bytes) const { return kernels_.row_kernel(1, 1, bytes); }

 private:
  struct Slices;

  void copy_large(const CopyJob& job, const Converter& converter, std::int64_t count);

  /// False, with nothing done, if a slice would be too long or another job has the workers.
  bool try_slices(const CopyJob& job, const Converter& converter, CacheLevel level,
                  std::int64_t nanoseconds);

  bool try_gathering_whole(const CopyJob& job, const Converter& converter);

  /// On all threads if `nanoseconds` of work is not 0.
  void copy_in_tiles(const CopyJob& job, const Converter& converter, CacheLevel level,
                     std::int64_t nanoseconds);

  const LayoutKernels& kernels_;
  Converters converters_;
  ThreadPool& threads_;
  std::int64_t cache_bytes_;
};

}  // namespace tenon::cpu
