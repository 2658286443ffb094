#include <algorithm>

#include "errors.hpp"
#include "safetensors/header.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/io.hpp"
#include "transfer/batches.hpp"
#include "transfer/dtype_choice.hpp"

namespace tenon {
namespace io {

struct OpenFile {
  explicit OpenFile(const std::filesystem::path& path) : source(path) {}
  explicit OpenFile(std::span<const std::byte> bytes) : source(bytes) {}

  Source source;
  Header header = read_header(source);
};

namespace {

/// The bytes of `piece` in `result`, if they are just what the file has. Otherwise empty.
std::span<std::byte> direct_bytes(const Piece& piece, DType stored, const Tensor& result) {
  if (result.dtype() != stored || !is_plain_memory(result)) return {};
  return result.mutable_bytes().subspan(piece.start_byte(stored), piece.bytes(stored));
}

void read_batch(const Source& source, std::span<const TensorEntry> entries,
                std::span<const Tensor> results, Batch batch, std::span<std::byte> buffer) {
  const auto stored_of = [&](const Piece& piece) { return carrier_of(entries[piece.index]); };
  const Piece& head = batch.front();
  const std::uint64_t offset = entries[head.index].offset + head.start_byte(stored_of(head));
  if (batch.size() == 1) {
    const std::span<std::byte> direct = direct_bytes(head, stored_of(head), results[head.index]);
    if (!direct.empty()) return source.read(offset, direct);
  }

  std::size_t total = 0;
  for (const Piece& piece : batch) total += piece.bytes(stored_of(piece));
  source.read(offset, buffer.first(total));
  for (const Piece& piece : batch) {
    const DType stored = stored_of(piece);
    const Tensor& result = results[piece.index];
    if (const std::span<std::byte> direct = direct_bytes(piece, stored, result); !direct.empty()) {
      std::ranges::copy(buffer.first(direct.size()), direct.begin());
    } else {
      copy(wrap(buffer.data(), {piece.count}, stored), piece.of(result));
    }
    buffer = buffer.subspan(piece.bytes(stored));
  }
}

/// `entries` follow each other in the file. One of an unknown dtype gives its bytes, on the cpu.
std::vector<Tensor> read_tensors(const Source& source, std::span<const TensorEntry> entries,
                                 const LoadOptions& options) {
  const DTypeChoice choice("load", options.dtype, options.keep);
  std::vector<Tensor> results;
  std::vector<Extent> extents;
  results.reserve(entries.size());
  extents.reserve(entries.size());
  for (const TensorEntry& entry : entries) {
    const DType target = choice.target_of(entry);
    const Extent& extent = extents.emplace_back(extent_of(results.size(), entry, target));
    results.push_back(entry.dtype ? empty(entry.shape, target, options.device)
                                  : empty({extent.count}, target));
    results.back().set_name(entry.name);
  }
  const std::size_t batch_bytes = batch_bytes_for(options.device == Device());
  for_each_batch(extents, batch_bytes, [&](Batch batch, const Buffers& buffers) {
    read_batch(source, entries, results, batch, buffers.input);
  });
  return results;
}

}  // namespace
}  // namespace io

Checkpoint::Checkpoint(const std::filesystem::path& path)
    : file_(std::make_shared<io::OpenFile>(path)) {}

Checkpoint::Checkpoint(std::span<const std::byte> bytes)
    : file_(std::make_shared<io::OpenFile>(bytes)) {}

const std::vector<TensorEntry>& Checkpoint::entries() const noexcept {
  return file_->header.entries;
}

const Metadata& Checkpoint::metadata() const noexcept { return file_->header.metadata; }

const TensorEntry* Checkpoint::find(std::string_view name) const noexcept {
  const std::vector<std::size_t>& order = file_->header.by_name;
  const auto name_at = [&](std::size_t index) -> std::string_view { return entries()[index].name; };
  const auto found = std::ranges::lower_bound(order, name, {}, name_at);
  return found != order.end() && name_at(*found) == name ? &entries()[*found] : nullptr;
}

Tensor Checkpoint::read(std::string_view name, const LoadOptions& options) const {
  const TensorEntry* const entry = find(name);
  if (entry == nullptr) io::fail_missing_tensor(file_->source.label(), name);
  if (!entry->dtype) io::fail_unknown_dtype(file_->source.label(), name, entry->stored_dtype);
  return io::read_tensors(file_->source, {entry, 1}, options).front();
}

Weights Checkpoint::read_all(const LoadOptions& options) const {
  std::vector<Tensor> tensors = io::read_tensors(file_->source, entries(), options);
  Weights weights;
  weights.metadata_ = metadata();
  for (const std::size_t index : file_->header.by_name) {
    const TensorEntry& entry = entries()[index];
    Tensor& tensor = tensors[index];
    if (entry.dtype) {
      weights.tensors_.emplace_hint(weights.tensors_.end(), entry.name, std::move(tensor));
    } else {
      weights.opaque_[entry.name] = {entry.stored_dtype, entry.shape, std::move(tensor)};
    }
  }
  return weights;
}

Weights load(const std::filesystem::path& path, const LoadOptions& options) {
  return Checkpoint(path).read_all(options);
}

Weights load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return Checkpoint(bytes).read_all(options);
}

}  // namespace tenon
