// Cuts a list of tensors into batches of similar size, for the cpu's threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tenon/dtype.hpp"
#include "tenon/io/progress.hpp"

namespace tenon::io {

/// Stays in the cache from one step to the next. Small tensors share a batch of at most this.
inline constexpr std::size_t host_chunk_bytes = 256 << 10;

/// Hides the latency of a transfer, gives a transposition whole cache lines to work on, and lets
/// the kernel cache a write in large pages.
inline constexpr std::size_t large_chunk_bytes = 4 << 20;

struct ChunkPolicy {
  std::size_t chunk_bytes = host_chunk_bytes;
  std::size_t max_threads = SIZE_MAX;
};

/// One tensor to move.
struct Transfer {
  std::size_t index = 0;
  std::int64_t count = 0;
  DType dtype = DType::u8;        ///< The dtype whose bytes progress counts.
  DType other_dtype = DType::u8;  ///< The dtype at the other end.
  bool is_serial = false;         ///< One thread must take all its chunks, in order.
  std::int64_t block = 1;         ///< Its chunks are multiples of this many elements.

  DType widest() const { return bits_of(other_dtype) > bits_of(dtype) ? other_dtype : dtype; }
  std::int64_t chunk_elements(const ChunkPolicy& policy) const {
    return static_cast<std::int64_t>(policy.chunk_bytes * 8 / bits_of(widest())) / block * block;
  }
};

/// Consecutive elements of one tensor, in row-major order. If they are packed, `first` is even.
struct Chunk {
  std::size_t index = 0;
  std::int64_t first = 0;
  std::int64_t count = 0;

  std::size_t start_byte(DType dtype) const { return storage_bytes(dtype, first); }
  std::size_t bytes(DType dtype) const { return storage_bytes(dtype, count); }
};

/// One chunk of a large tensor, or the whole of several small ones, which can share a system call.
struct Batch {
  std::vector<Chunk> chunks;
  std::size_t bytes = 0;
};

/// Tells a callback of progress, and throws on every thread once that has cancelled or thrown.
class ProgressReporter {
 public:
  /// Makes the first call. `label` and `callback` must outlive this.
  ProgressReporter(const std::string& label, const ProgressCallback& callback,
                   std::uint64_t total_bytes);

  void add(std::uint64_t bytes);

  /// Gives the callback a chance to cancel, while no batches are running.
  void repeat() const { report(reported_bytes_); }

  /// Makes the last call.
  void finish() const { report(total_bytes_); }

 private:
  void report(std::uint64_t done_bytes) const;

  const std::string& label_;
  const ProgressCallback& callback_;
  std::uint64_t total_bytes_;
  std::atomic<std::uint64_t> done_bytes_ = 0;
  std::atomic<bool> is_reporting_ = false;  // Guards the next two, and stays set after an error.
  std::uint64_t reported_bytes_ = 0;
  std::exception_ptr error_;
  std::atomic<bool> is_stopped_ = false;
};

/// One thread's batches.
class IBatches {
 public:
  /// Null when none are left. The last one then counts as done.
  virtual const Batch* next() = 0;

 protected:
  ~IBatches() = default;
};

/// Calls `work` on the cpu's threads, which go through `transfer_at(0)` to `transfer_at(count - 1)`
/// from front to back. With three buffers of a chunk each, they stay within 96 MiB together. If
/// calls throw, the earliest batch's exception is rethrown.
void run_batches(std::size_t count, const std::function<Transfer(std::size_t)>& transfer_at,
                 const ChunkPolicy& policy, ProgressReporter& reporter,
                 const std::function<void(IBatches&)>& work);

}  // namespace tenon::io
