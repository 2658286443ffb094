#include "formats/gguf.hpp"

#include <algorithm>
#include <limits>

#include "errors.hpp"
#include "formats/gguf_types.hpp"
#include "formats/json.hpp"
#include "write/formats.hpp"

namespace tenon::io {
namespace {

/// That of a huge page. More would only fill the disk with padding.
constexpr std::uint32_t max_alignment = 2 << 20;

/// The format allows a name of 64 bytes, but ggml keeps one of those for a terminator.
constexpr std::size_t max_name_bytes = 63;
constexpr std::size_t max_axes = 4;

/// Refuses what a reader would.
class HeaderWriter {
 public:
  explicit HeaderWriter(const std::string& label) : label_(label) {}

  const std::string& bytes() const { return bytes_; }

  template <class Number>
  requires std::is_arithmetic_v<Number>
  void put(Number value) { bytes_.append(reinterpret_cast<const char*>(&value), sizeof value); }

  void put(std::string_view text) {
    put<std::uint64_t>(text.size());
    append(text);
  }

  void put(const MetadataArray& array) {
    if (++depth_ > max_nesting) {
      fail<std::invalid_argument>(label_, "the metadata nests deeper than {} levels", max_nesting);
    }
    put(static_cast<std::uint32_t>(array.items.index()));
    const auto put_items = [&]<class T>(const std::vector<T>& items) {
      put<std::uint64_t>(items.size());
      for (const T& item : items) put(item);
    };
    std::visit(put_items, array.items);
    --depth_;
  }

  void put_name(std::string_view name) {
    if (!is_utf8(name))
      fail<std::invalid_argument>(label_, "the name {} is not UTF-8", quote(name));
    put(name);
  }

  void put_key(std::string_view key, const MetadataValue& value) {
    put_name(key);
    put(static_cast<std::uint32_t>(value.index()));
    std::visit([&](const auto& held) { put(held); }, value);
  }

  void append(std::string_view text) {
    if (bytes_.size() + text.size() > max_gguf_header_bytes) {
      fail<std::invalid_argument>(label_, "the header would be over the limit of 100 MB");
    }
    bytes_ += text;
  }

 private:
  const std::string& label_;
  std::string bytes_;
  int depth_ = 0;
};

/// Writes the count of the keys, and then the keys. The first file has the checkpoint's.
void put_metadata(HeaderWriter& header, const WriteJob& job, const Shard& shard) {
  const Metadata& text = job.contents.metadata();
  const TypedMetadata& typed = job.contents.typed_metadata();
  const bool replaces_split_keys = shard.count > 1 || whole_number_in(typed, split_count_key) > 1U;
  const auto is_written = [&](std::string_view key) {
    if (shard.number > 0) return key == alignment_key;
    return !replaces_split_keys ||
           (key != split_number_key && key != split_count_key && key != split_tensors_key);
  };

  HeaderWriter keys(job.label);
  std::uint64_t count = 0;
  const auto add = [&](std::string_view key, const MetadataValue& value) {
    keys.put_key(key, value);
    ++count;
  };
  for (const auto& [key, value] : text) {
    if (is_written(key)) add(key, value);
  }
  for (const auto& [key, value] : typed) {
    if (is_written(key) && !text.contains(key)) add(key, value);
  }
  if (shard.count > 1) {
    add(split_number_key, static_cast<std::uint16_t>(shard.number));
    add(split_count_key, static_cast<std::uint16_t>(shard.count));
    add(split_tensors_key, static_cast<std::int32_t>(job.contents.size()));
  }
  header.put(count);
  header.append(keys.bytes());
}

}  // namespace

std::optional<std::uint32_t> gguf_type_number_of(const Item& item) {
  if (item.format) return gguf_type_of(*item.format);
  if (!item.opaque) return gguf_number_of(item.transfer.dtype);
  if (item.opaque->format != FileFormat::gguf) return std::nullopt;
  return gguf_number_of(item.opaque->stored_dtype);
}

void check_for_gguf(const std::string& label, const Item& item) {
  if (item.name.size() > max_name_bytes) {
    fail<std::invalid_argument>(label,
                                "GGUF cannot hold tensor {}: its name has {} bytes, and the limit "
                                "is {}; shorten it, or write safetensors",
                                quote(item.name), item.name.size(), max_name_bytes);
  }
  if (item.shape.size() > max_axes) {
    fail<std::invalid_argument>(label,
                                "GGUF cannot hold tensor {}: it has {} axes, and the limit is {}; "
                                "reshape it, or write safetensors",
                                quote(item.name), item.shape.size(), max_axes);
  }
  if (gguf_type_number_of(item)) return;
  const DType dtype = item.transfer.dtype;
  fail<std::invalid_argument>(
      label, "GGUF cannot hold tensor {}: it has no type for {}{}", quote(item.name),
      item.opaque ? quote(item.opaque->stored_dtype) : name_of(dtype),
      is_floating(dtype) ? "; give a dtype or, if it has scales, dequantise it (--dequantize)"
                         : "");
}

std::uint64_t write_gguf(const WriteJob& job, const AtomicFile& file, const Shard& shard) {
  if (shard.count > std::numeric_limits<std::uint16_t>::max()) {
    fail<std::invalid_argument>(job.label, "a split cannot have {} parts", shard.count);
  }
  const std::uint32_t alignment =
      gguf_alignment(job.label, job.contents.metadata(), job.contents.typed_metadata());
  if (alignment > max_alignment) {
    fail<std::invalid_argument>(job.label, "an alignment of {} is over the limit of {}", alignment,
                                max_alignment);
  }
  HeaderWriter header(job.label);
  header.append(gguf_magic);
  header.put(gguf_version);
  header.put<std::uint64_t>(shard.end - shard.first);
  put_metadata(header, job, shard);
  DataLayout layout(shard);
  std::uint64_t end_of_data = 0;  // Not counting the padding before an empty tensor.
  for (std::size_t index = shard.first; index < shard.end; ++index) {
    const Item item = job.contents.item(index);
    header.put_name(item.name);
    header.put(static_cast<std::uint32_t>(item.shape.size()));
    for (std::size_t axis = item.shape.size(); axis-- > 0;) header.put(item.shape[axis]);
    header.put(gguf_type_number_of(item).value());
    header.put(layout.add(item, alignment));
    if (item.bytes() > 0) end_of_data = layout.bytes;
  }
  layout.start = aligned_up(header.bytes().size(), alignment);

  // Padding is not written, and reads as zeros. ggml expects it after the last tensor too.
  const std::uint64_t size = layout.start + aligned_up(layout.bytes, alignment);
  const std::uint64_t end_of_writes =
      end_of_data > 0 ? layout.start + end_of_data : header.bytes().size();
  file.reserve(size);
  file.write(0, std::as_bytes(std::span(header.bytes())));
  write_data(job, file, layout);
  // Last, because NTFS first writes zeros to every byte that a write skips.
  if (size > end_of_writes) {
    const std::byte zero{};
    file.write(size - 1, {&zero, 1});
  }
  return size;
}

}  // namespace tenon::io
