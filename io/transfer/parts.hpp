// Chunks of tensors of any layout, and the buffers that they pass through.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "tenon/buffer.hpp"
#include "tenon/tensor.hpp"
#include "transfer/batches.hpp"

namespace tenon::io {

/// Host memory of one thread's own, allocated when it is first needed.
class Scratch {
 public:
  /// What it held is lost.
  std::span<std::byte> get(std::size_t bytes);

 private:
  TensorBuffer buffer_;
};

/// Whether its chunks are runs of whole bytes.
bool is_flat(const Tensor& tensor);

/// Whether a thread may read or write its chunk of `tensor` in place, as bytes.
bool is_plain_memory(const Tensor& tensor);

/// Calls `visit` with views of `tensor`, at most two for each axis, that make up `chunk`. With
/// each comes the count of the elements before it in the chunk.
void for_each_part(const Tensor& tensor, const Chunk& chunk,
                   const std::function<void(const Tensor&, std::int64_t)>& visit);

/// Between a chunk of `tensor` and `bytes`, which hold its elements as `dtype` with no gaps.
void copy_to_chunk(std::span<const std::byte> bytes, DType dtype, const Tensor& tensor,
                   const Chunk& chunk);
void copy_from_chunk(const Tensor& tensor, const Chunk& chunk, std::span<std::byte> bytes);

}  // namespace tenon::io
