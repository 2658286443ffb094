// The strided engine's front: every copy and fill of the cpu.
#pragma once

#include "convert/converter.hpp"
#include "tenon/plugin/transfer.hpp"
#include "thread_pool.hpp"

namespace tenon::cpu {

class CopyEngine {
 public:
  /// A job that moves more than `cache_bytes` writes past the caches.
  CopyEngine(const InstructionSet& instructions, ThreadPool& threads, std::int64_t cache_bytes);

  void copy(const CopyJob& job);
  void fill(const FillJob& job);

 private:
  void copy_in_tiles(const CopyJob& job, const Converter& converter);

  const LayoutKernels& kernels_;
  Converters converters_;
  ThreadPool& threads_;
  std::int64_t cache_bytes_;
};

}  // namespace tenon::cpu
