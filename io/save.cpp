#include <algorithm>

#include "errors.hpp"
#include "safetensors/writer.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/io.hpp"

namespace tenon {
namespace io {
namespace {

/// Views are packed until their copies reach this, then written and freed.
constexpr std::size_t packed_budget = 64 << 20;

bool needs_packing(const Tensor& tensor) {
  return !tensor.is_contiguous() || (is_packed(tensor.dtype()) && tensor.offset() % 2 != 0);
}

Tensor packed_on_host(const Tensor& tensor) {
  Tensor packed = empty(tensor.shape(), tensor.dtype());
  copy(tensor, packed);
  return packed;
}

void write_tensors(Writer& writer, std::vector<Tensor> tensors) {
  const auto produce = [&](const Piece& piece, std::span<std::byte> room,
                           std::span<std::byte> /*spare*/) -> std::span<const std::byte> {
    const Tensor& tensor = tensors[piece.index];
    if (is_plain_memory(tensor)) {
      return tensor.bytes().subspan(piece.start_byte(tensor.dtype()), room.size());
    }
    copy(piece.of(tensor), wrap(room.data(), {piece.count}, tensor.dtype()));
    return room;
  };
  const std::size_t batch_bytes = batch_bytes_for(std::ranges::all_of(tensors, is_plain_memory));

  std::vector<Extent> group;
  std::size_t packed_bytes = 0;
  for (const std::size_t index : writer.order()) {
    Tensor& tensor = tensors[index];
    if (needs_packing(tensor)) {
      tensor = packed_on_host(tensor);
      packed_bytes += tensor.storage_bytes();
    }
    group.push_back({index, tensor.numel(), tensor.dtype()});
    if (packed_bytes >= packed_budget || index == writer.order().back()) {
      writer.write(group, batch_bytes, produce);
      for (const Extent& written : group) tensors[written.index] = Tensor();
      group.clear();
      packed_bytes = 0;
    }
  }
}

}  // namespace
}  // namespace io

void save(const std::filesystem::path& path, const Weights& weights) {
  const std::string label = io::label_of(path);
  std::vector<TensorEntry> entries;
  std::vector<Tensor> tensors;
  entries.reserve(weights.size() + weights.opaque().size());
  for (const auto& [name, tensor] : weights) {
    if (!tensor.defined()) {
      io::fail<std::invalid_argument>(label, "tensor {} is undefined", quote(name));
    }
    entries.push_back(io::entry_for(label, name, tensor.dtype(), tensor.shape()));
    tensors.push_back(tensor);
  }
  for (const auto& [name, opaque] : weights.opaque()) {
    entries.push_back(
        {name, std::nullopt, opaque.stored_dtype, opaque.shape, 0, opaque.bytes.storage_bytes()});
    tensors.push_back(opaque.bytes);
  }
  io::Writer writer(path, std::move(entries), weights.metadata());
  io::write_tensors(writer, std::move(tensors));
  writer.commit();
}

}  // namespace tenon
