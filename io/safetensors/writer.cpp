#include "safetensors/writer.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "errors.hpp"
#include "safetensors/dtype_names.hpp"
#include "safetensors/header_json.hpp"

namespace tenon::io {
namespace {

const std::filesystem::path& require_fitting_name(const std::filesystem::path& path) {
  for (const char* extension : {".npy", ".npz", ".gguf", ".onnx", ".pt", ".pth", ".json"}) {
    if (path.extension() == extension) {
      fail<std::invalid_argument>(label_of(path), "Tenon writes safetensors files, not {}",
                                  extension);
    }
  }
  return path;
}

}  // namespace

TensorEntry entry_for(const std::string& label, const std::string& name, DType dtype,
                      const Shape& shape) {
  const std::string_view stored = stored_name_of(dtype);
  if (stored.empty()) {
    fail<std::invalid_argument>(label, "safetensors cannot hold tensor {}: it has no dtype for {}",
                                quote(name), name_of(dtype));
  }
  if (is_packed(dtype) && shape.numel() % 2 != 0) {
    fail<std::invalid_argument>(
        label, "safetensors cannot hold tensor {}: {} has an odd count of four-bit elements",
        quote(name), describe(dtype, shape));
  }
  return {name, dtype, std::string(stored), shape, 0, storage_bytes(dtype, shape.numel())};
}

Writer::Writer(const std::filesystem::path& path, std::vector<TensorEntry> entries,
               const Metadata& metadata)
    : file_(require_fitting_name(path)), order_(entries.size()), places_(entries.size()) {
  const std::string label = label_of(path);
  // The format allows no padding, so the widest elements go first: then each tensor is aligned, for
  // readers that map the file.
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, std::greater(),
                           [&](std::size_t index) { return bits_of(carrier_of(entries[index])); });
  for (const std::size_t index : order_) {
    TensorEntry& entry = entries[index];
    entry.offset = data_bytes_;
    places_[index] = {entry.offset, carrier_of(entry)};
    data_bytes_ += entry.bytes;
    if (data_bytes_ > std::numeric_limits<std::int64_t>::max() - 2 * max_header_bytes) {
      fail<std::overflow_error>(label, "the size of the file does not fit in 63 bits");
    }
  }

  std::string text = format_header_json(label, entries, order_, metadata);
  const std::uint64_t length = (text.size() + 7) / 8 * 8;
  if (length > max_header_bytes) {
    fail<std::invalid_argument>(label, "the header would take {} bytes, over the limit of 100 MB",
                                length);
  }
  text.resize(length, ' ');
  file_.write(0, std::as_bytes(std::span(&length, 1)));
  file_.write(length_field_bytes, std::as_bytes(std::span(text)));
  data_start_ = length_field_bytes + length;
}

void Writer::write(std::span<const Extent> extents, std::size_t batch_bytes,
                   const Producer& produce) {
  for_each_batch(extents, batch_bytes, [&](Batch batch, const Buffers& buffers) {
    const Place& place = places_[batch.front().index];
    const std::uint64_t offset = data_start_ + place.offset + batch.front().start_byte(place.dtype);
    std::size_t filled = 0;
    for (const Piece& piece : batch) {
      const auto room = buffers.output.subspan(filled, piece.bytes(places_[piece.index].dtype));
      const std::span<const std::byte> bytes = produce(piece, room, buffers.input);
      if (batch.size() == 1) return file_.write(offset, bytes);
      if (bytes.data() != room.data()) std::ranges::copy(bytes, room.begin());
      filled += room.size();
    }
    file_.write(offset, buffers.output.first(filled));
  });
}

std::uint64_t Writer::commit() {
  file_.commit();
  return data_start_ + data_bytes_;
}

}  // namespace tenon::io
