#include "read/reader.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "platform/compiler.hpp"
#include "read/derived.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"

namespace tenon::io {
namespace {

/// Reading through a gap of this size costs about as much as another system call.
constexpr std::size_t cheap_gap_bytes = 4096;

/// libzip holds about 300 bytes for each.
constexpr std::size_t max_open_members = 200'000;

template <class Word>
void swap_words(std::span<std::byte> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, bytes.data() + at, sizeof word);
    word = static_cast<Word>(platform::reverse_bytes(word) >> (64 - 8 * sizeof word));
    std::memcpy(bytes.data() + at, &word, sizeof word);
  }
}

/// Where a view lies, in elements.
struct Footprint {
  explicit Footprint(const Tensor& view) {
    std::int64_t previous = 0;
    for (int axis = view.rank() - 1; axis >= 0; --axis) {
      const std::int64_t extent = view.shape()[axis];
      const std::int64_t stride = view.strides()[axis];
      if (extent == 1) continue;
      is_ascending = is_ascending && stride > previous;
      previous = stride;
      span += stride * (extent - 1);
      if (stride == run) run *= extent;
      outer_axis = axis;
    }
  }

  std::int64_t span = 1;  ///< From its first element to its last.
  std::int64_t run = 1;   ///< Between its gaps.
  int outer_axis = 0;
  bool is_ascending = true;  ///< Row-major order moves forward in the file.
};

}  // namespace

Tensor view_of(const Record& record, const std::byte* data, Deleter deleter) {
  WrapOptions options{.deleter = std::move(deleter)};
  if (record.is_strided()) options.strides = record.encoding->strides;
  return wrap(data, record.storage_shape(), record.storage_dtype(), std::move(options));
}

Tensor layout_view_of(const Record& record) {
  static constexpr std::byte never_read{};
  return view_of(record, &never_read);
}

Shape file_order_of(const Tensor& view) {
  std::vector<std::int64_t> axes(view.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {},
                    [&](std::int64_t axis) { return std::pair(-view.strides()[axis], axis); });
  return axes;
}

ChunkPolicy chunk_policy_for(const Catalog& catalog, std::size_t chunk_bytes) {
  if (catalog.archives.empty() || std::ranges::none_of(catalog.records, &Record::is_zipped))
    return {chunk_bytes};
  return {chunk_bytes, std::max<std::size_t>(1, max_open_members / (catalog.records.size() + 1))};
}

Reader::Reader(const Catalog& catalog) : catalog_(catalog) {}
Reader::~Reader() = default;

void Reader::read_ahead(const Record& first, const Record& last) {
  ahead_ = {};
  if (first.is_zipped() || last.is_zipped() || last.is_strided() || last.derivation != nullptr ||
      first.file != last.file || first.offset >= last.offset ||
      last.offset + last.bytes - first.offset > host_chunk_bytes) {
    return;
  }
  const std::span<std::byte> bytes = ahead_memory_.get(last.offset + last.bytes - first.offset);
  catalog_.files[first.file].read(first.offset, bytes);
  ahead_ = bytes;
  ahead_file_ = first.file;
  ahead_offset_ = first.offset;
}

void Reader::fetch(const Record& record, std::uint64_t offset, std::span<std::byte> destination) {
  if (record.derivation != nullptr) {
    if (!deriver_) deriver_ = std::make_unique<Deriver>(catalog_);
    return deriver_->read(record, offset, destination);
  }
  offset += record.offset;
  if (record.is_zipped()) {
    if (!zip_ || zip_file_ != record.file) zip_ = catalog_.archives.at(record.file).borrow();
    zip_file_ = record.file;
    zip_->read(record.member, offset, destination);
  } else if (record.file == ahead_file_ && offset >= ahead_offset_ &&
             offset + destination.size() <= ahead_offset_ + ahead_.size()) {
    std::copy_n(ahead_.data() + (offset - ahead_offset_), destination.size(), destination.data());
  } else {
    catalog_.files[record.file].read(offset, destination);
  }
}

void Reader::finish(const Record& record, bool is_last, std::span<std::byte> buffer) {
  if (is_last && record.is_zipped() && record.derivation == nullptr) zip_->verify(record.member);
  if (!record.encoding->big_endian) return;
  switch (format_of(record.storage_dtype()).bits) {
    case 16: return swap_words<std::uint16_t>(buffer);
    case 32: return swap_words<std::uint32_t>(buffer);
    default: return swap_words<std::uint64_t>(buffer);
  }
}

void Reader::read(const Record& record, const Chunk& chunk, std::span<std::byte> buffer) {
  fetch(record, chunk.start_byte(record.storage_dtype()), buffer);
  finish(record, chunk.first + chunk.count == record.count(), buffer);
}

void Reader::read(const Record& record, const Tensor& selection, const Chunk& chunk,
                  std::span<std::byte> buffer) {
  for_each_part(selection, chunk, [&](const Tensor& part, std::int64_t position) {
    if (Footprint(part).is_ascending) return gather(record, part, position, buffer);
    // Rows of a transposed tensor: read as they lie, then transpose.
    const Shape order = file_order_of(part);
    const Tensor permuted = part.permute(order);
    const std::span<std::byte> columns = columns_.get(buffer.size());
    gather(record, permuted, 0, columns);
    copy(wrap(columns.data(), permuted.shape(), part.dtype()),
         wrap(buffer.data(), part.shape(), part.dtype(), {.offset = position}).permute(order));
  });
  finish(record, chunk.first + chunk.count == selection.numel(), buffer);
}

void Reader::read_row_major(const Record& record, const Chunk& chunk, std::span<std::byte> buffer) {
  record.is_strided() ? read(record, layout_view_of(record), chunk, buffer)
                      : read(record, chunk, buffer);
}

/// Halves `part` until it is one run, or is small and has only cheap gaps.
void Reader::gather(const Record& record, const Tensor& part, std::int64_t position,
                    std::span<std::byte> buffer) {
  const DType dtype = part.dtype();
  const std::int64_t count = part.numel();
  const Footprint footprint(part);
  const std::int64_t nibble = is_packed(dtype) ? part.offset() % 2 : 0;
  const std::size_t start = storage_bytes(dtype, part.offset() - nibble);
  const std::size_t wanted = storage_bytes(dtype, count);
  if (footprint.run == count && (!is_packed(dtype) || (nibble | position | count) % 2 == 0)) {
    return fetch(record, start, buffer.subspan(storage_bytes(dtype, position), wanted));
  }
  const std::size_t covered = storage_bytes(dtype, nibble + footprint.span);
  if (covered <= host_chunk_bytes && covered <= wanted + count / footprint.run * cheap_gap_bytes) {
    const std::span<std::byte> window = window_.get(covered);
    fetch(record, start, window);
    return copy(wrap(window.data(), part.shape(), dtype, {part.strides(), nibble}),
                wrap(buffer.data(), part.shape(), dtype, {.offset = position}));
  }
  const std::int64_t extent = part.size(footprint.outer_axis);
  gather(record, part.slice(footprint.outer_axis, 0, extent / 2), position, buffer);
  gather(record, part.slice(footprint.outer_axis, extent / 2, extent),
         position + count / extent * (extent / 2), buffer);
}

}  // namespace tenon::io
