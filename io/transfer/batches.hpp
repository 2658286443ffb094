// Cuts the tensors of a file into even shares of work, whatever their sizes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "tenon/io.hpp"

namespace tenon::io {

/// The dtype that an entry's data moves as: plain bytes, if Tenon lacks its own.
inline DType carrier_of(const TensorEntry& entry) { return entry.dtype.value_or(DType::u8); }

/// One tensor to move.
struct Extent {
  std::size_t index = 0;
  std::int64_t count = 0;
  DType widest = DType::u8;  ///< Of the dtypes that it has on the way.
};

Extent extent_of(std::size_t index, const TensorEntry& entry, DType target);

/// Consecutive elements of one tensor, in row-major order. `first` is even.
struct Piece {
  std::size_t index = 0;
  std::int64_t first = 0;
  std::int64_t count = 0;

  std::size_t start_byte(DType dtype) const { return storage_bytes(dtype, first); }
  std::size_t bytes(DType dtype) const { return storage_bytes(dtype, count); }

  /// These elements of a contiguous tensor, as a view with one axis.
  Tensor of(const Tensor& tensor) const;
};

/// One piece of a large tensor, or the whole of several small ones that follow each other, which
/// can then share a system call.
using Batch = std::span<const Piece>;

/// Host memory that is one thread's own. Each span can hold any batch.
struct Buffers {
  std::span<std::byte> input;
  std::span<std::byte> output;
};

/// Whether a thread may read or write its piece of `tensor` in place.
bool is_plain_memory(const Tensor& tensor);

/// On the host, small enough that a batch stays in the cache from one step to the next. Otherwise,
/// large enough to hide the latency of a transfer.
std::size_t batch_bytes_for(bool on_host);

/// Calls `body` on the cpu's threads, working through `extents` from front to back. All buffers
/// together stay within 128 MiB. If calls throw, the earliest batch's exception is rethrown.
void for_each_batch(std::span<const Extent> extents, std::size_t batch_bytes,
                    const std::function<void(Batch, const Buffers&)>& body);

}  // namespace tenon::io
