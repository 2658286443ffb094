#include "transfer/parts.hpp"

#include <algorithm>
#include <bit>

#include "tenon/copy.hpp"
#include "tenon/create.hpp"

namespace tenon::io {
namespace {

void visit_range(const Tensor& tensor, std::int64_t first, std::int64_t end, std::int64_t position,
                 const std::function<void(const Tensor&, std::int64_t)>& visit) {
  if (end - first == tensor.numel()) return visit(tensor, position);
  if (tensor.is_contiguous()) return visit(tensor.view({-1}).slice(0, first, end), position);
  const std::int64_t row = tensor.numel() / tensor.size(0);
  while (first < end) {
    const std::int64_t within = first % row;
    std::int64_t count = (end - first) / row * row;
    if (within == 0 && count != 0) {
      visit(tensor.slice(0, first / row, (first + count) / row), position);
    } else {
      count = std::min(end - first, row - within);
      visit_range(tensor.select(0, first / row), within, within + count, position, visit);
    }
    first += count;
    position += count;
  }
}

}  // namespace

std::span<std::byte> Scratch::get(std::size_t bytes) {
  if (bytes > buffer_.size()) {
    buffer_ = TensorBuffer();
    buffer_ = TensorBuffer(TensorBuffer::Uninitialized(), std::bit_ceil(bytes), DType::u8);
  }
  return {static_cast<std::byte*>(buffer_.data()), bytes};
}

bool is_flat(const Tensor& tensor) {
  return tensor.is_contiguous() &&
         (!is_packed(tensor.dtype()) || (tensor.offset() % 2 == 0 && tensor.numel() % 2 == 0));
}

bool is_plain_memory(const Tensor& tensor) {
  const MemoryTraits& traits = tensor.memory_traits();
  return traits.host_accessible && traits.concurrent_access && is_flat(tensor);
}

void for_each_part(const Tensor& tensor, const Chunk& chunk,
                   const std::function<void(const Tensor&, std::int64_t)>& visit) {
  visit_range(tensor, chunk.first, chunk.first + chunk.count, 0, visit);
}

void copy_to_chunk(std::span<const std::byte> bytes, DType dtype, const Tensor& tensor,
                   const Chunk& chunk) {
  for_each_part(tensor, chunk, [&](const Tensor& part, std::int64_t position) {
    copy(wrap(bytes.data(), part.shape(), dtype, {.offset = position}), part);
  });
}

void copy_from_chunk(const Tensor& tensor, const Chunk& chunk, std::span<std::byte> bytes) {
  for_each_part(tensor, chunk, [&](const Tensor& part, std::int64_t position) {
    copy(part, wrap(bytes.data(), part.shape(), part.dtype(), {.offset = position}));
  });
}

}  // namespace tenon::io
