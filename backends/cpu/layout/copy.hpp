// Every copy and fill of the cpu.
#pragma once

#include "convert/converter.hpp"
#include "layout/tile_copier.hpp"
#include "tenon/plugin/transfer.hpp"
#include "threads/thread_pool.hpp"

namespace tenon::cpu {

/// A copy that converts needs the default floating-point environment.
class CopyEngine {
 public:
  CopyEngine(const InstructionSet& instructions, ThreadPool& threads);

  void copy(const CopyJob& job);
  void fill(const FillJob& job);

  /// On this thread alone.
  void copy_serial(const CopyJob& job, const Converter& converter, CacheLevel level);

  const Converter& converter(DType from, DType to) { return converters_.get(from, to, false); }
  const Converter& converter_of(const CopyJob& job) {
    return converters_.get(job.source.dtype, job.destination.dtype, job.clamp);
  }

  /// Whether `copy` would only plan the job's tiles, and copy them all on this thread.
  bool is_small_and_strided(const CopyJob& job);
  TileJob plan_tiles(const CopyJob& job, const Converter& converter, CacheLevel level);

  /// Copies `bytes` from each of `count` offsets to another, in order and on this thread.
  void copy_rows(const Byte* in, const std::int64_t* in_rows, Byte* out,
                 const std::int64_t* out_rows, std::int64_t count, std::int64_t bytes,
                 bool stream) const;

 private:
  struct Slices;

  void copy_large(const CopyJob& job, const Converter& converter);
  bool try_one_run(const CopyJob& job, const Converter& converter, CacheLevel level) const;
  bool try_matrix(const CopyJob& job) const;
  bool try_gathering_whole(const CopyJob& job, const Converter& converter);
  void copy_in_tiles(const CopyJob& job, const Converter& converter, CacheLevel level, Cost cost);

  const LayoutKernels& kernels_;
  Converters converters_;
  ThreadPool& threads_;
};

}  // namespace tenon::cpu
