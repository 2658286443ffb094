#include "formats/gguf.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "errors.hpp"
#include "formats/gguf_types.hpp"
#include "formats/json.hpp"

namespace tenon::io {
namespace {

constexpr std::size_t header_buffer_bytes = 64 << 10;

/// The header, from front to back. No count in it is believed before the file is known to have room
/// for that many items.
class HeaderReader {
 public:
  explicit HeaderReader(const Source& source) : source_(source) {}

  std::uint64_t position() const { return position_; }

  /// Says what errors are about.
  void enter(const char* kind, std::string_view name = {}) {
    kind_ = kind;
    name_ = name;
  }

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    fail(source_.label(), "{}{} {}", kind_, name_.empty() ? "" : ' ' + quote(name_.substr(0, 100)),
         fmt::format(format, std::forward<Args>(args)...));
  }

  /// Of items that take at least `item_bytes` each.
  std::size_t count(std::size_t item_bytes, const char* items) {
    const auto claimed = next<std::uint64_t>();
    if (claimed > (source_.size() - position_) / item_bytes) {
      refuse("claims {} {}, more than the file has room for (cut short?)", claimed, items);
    }
    if (position_ + claimed * item_bytes > max_gguf_header_bytes) {
      refuse("claims {} {}, which takes the header over the limit of 100 MB", claimed, items);
    }
    return claimed;
  }

  template <class T>
  T next() {
    if constexpr (std::is_same_v<T, bool>) {
      return next<std::uint8_t>() != 0;
    } else if constexpr (std::is_same_v<T, std::string>) {
      std::string text(count(1, "bytes of text"), '\0');
      read(std::as_writable_bytes(std::span(text)));
      return text;
    } else if constexpr (std::is_same_v<T, MetadataArray>) {
      return array();
    } else {
      T value{};
      read(std::as_writable_bytes(std::span(&value, 1)));
      return value;
    }
  }

  std::string name() {
    auto text = next<std::string>();
    if (!is_utf8(text)) refuse("has the name {}, which is not UTF-8", quote(text.substr(0, 100)));
    return text;
  }

  MetadataValue value() {
    auto result = of_next_type<MetadataValue>();
    std::visit([&]<class T>(T& held) { held = next<T>(); }, result);
    return result;
  }

 private:
  template <class Variant>
  Variant of_next_type() {
    const auto type = next<std::uint32_t>();
    if (type >= std::variant_size_v<Variant>) refuse("has a value of the unknown type {}", type);
    return detail::variant_with_index<Variant>(type);
  }

  MetadataArray array() {
    if (++depth_ > max_nesting) refuse("nests deeper than {} levels", max_nesting);
    MetadataArray result{of_next_type<decltype(MetadataArray::items)>()};
    const auto fill = [&]<class T>(std::vector<T>& items) {
      const std::size_t size = count(std::is_arithmetic_v<T> ? sizeof(T) : 8, "elements");
      // Arrays of arrays could claim the same bytes at every level.
      if (!std::is_same_v<T, MetadataArray>) items.reserve(size);
      while (items.size() < size) items.push_back(next<T>());
    };
    std::visit(fill, result.items);
    --depth_;
    return result;
  }

  void read(std::span<std::byte> destination) {
    if (destination.size() > source_.size() - position_) {
      refuse("ends past the file's {} bytes (cut short?)", source_.size());
    }
    while (!destination.empty()) {
      if (ready_.empty()) {
        buffer_.resize(std::min<std::uint64_t>(header_buffer_bytes, source_.size() - position_));
        source_.read(position_, buffer_);
        ready_ = buffer_;
      }
      const std::size_t bytes = std::min(destination.size(), ready_.size());
      std::memcpy(destination.data(), ready_.data(), bytes);
      destination = destination.subspan(bytes);
      ready_ = ready_.subspan(bytes);
      position_ += bytes;
    }
  }

  const Source& source_;
  std::uint64_t position_ = 0;
  std::vector<std::byte> buffer_;
  std::span<const std::byte> ready_;
  const char* kind_ = "the header";
  std::string name_;
  int depth_ = 0;
};

void check_version(HeaderReader& header) {
  header.next<std::uint32_t>();  // The magic string.
  const auto version = header.next<std::uint32_t>();
  if (version != 0 && (version & 0xFFFF) == 0) {
    header.refuse("is that of a big-endian GGUF file; convert it with gguf-convert-endian");
  }
  if (version < 2 || version > gguf_version) {
    header.refuse("has GGUF version {}; Tenon reads 2 and {}", version, gguf_version);
  }
}

void read_key(HeaderReader& header, Metadata& text, TypedMetadata& typed) {
  header.enter("a metadata key");
  std::string key = header.name();
  header.enter("metadata key", key);
  if (text.contains(key) || typed.contains(key)) header.refuse("is listed twice");
  MetadataValue value = header.value();
  if (auto* const string = std::get_if<std::string>(&value)) {
    text.emplace(std::move(key), std::move(*string));
  } else {
    typed.emplace(std::move(key), std::move(value));
  }
}

/// The size of a tensor whose type is not known, until the next one's offset gives it.
constexpr std::uint64_t unknown_bytes = std::numeric_limits<std::uint64_t>::max();

Record read_tensor_info(HeaderReader& header, Catalog& catalog, std::uint32_t alignment) {
  const Source& source = catalog.files.back();
  header.enter("a tensor");
  Record record{catalog.intern_name(header.name()), {}};
  header.enter("tensor", record.name);
  const auto rank = header.next<std::uint32_t>();
  if (rank > max_rank) header.refuse("has {} axes, over the limit of {}", rank, max_rank);
  std::vector<std::int64_t> shape(rank);
  for (std::size_t axis = rank; axis-- > 0;) {
    shape[axis] = header.next<std::int64_t>();
    if (shape[axis] < 0) header.refuse("has an extent of 2^63 or more");
  }
  GgufType type = gguf_type(header.next<std::uint32_t>());
  record.shape = catalog.intern_shape(shape);
  record.encoding = catalog.intern(std::move(type.encoding));
  record.offset = header.next<std::uint64_t>();

  const std::int64_t row = shape.empty() ? 1 : shape.back();
  if (row % type.block_elements != 0) {
    header.refuse("has rows of {}, which are not whole {} blocks of {}", row,
                  record.encoding->spelling, type.block_elements);
  }
  if (record.offset % alignment != 0) {
    header.refuse("is at offset {}, which is no multiple of the alignment {}", record.offset,
                  alignment);
  }
  bytes_needed(source.label(), record);  // Refuses a shape that is too large.
  const std::uint64_t blocks = Shape(shape).numel() / type.block_elements;
  if (record.offset > source.size() ||
      (type.block_bytes > 0 && blocks > source.size() / type.block_bytes)) {
    header.refuse("ends past the file's {} bytes (cut short?)", source.size());
  }
  record.bytes = type.block_bytes == 0 && blocks > 0 ? unknown_bytes : blocks * type.block_bytes;
  return record;
}

/// There may be padding between the tensors and after the last, but no two may share a byte.
void place_data(Catalog& catalog, std::size_t first, std::uint64_t data_start) {
  const Source& source = catalog.files.back();
  std::deque<Record>& records = catalog.records;
  for (std::size_t index = first; index < records.size(); ++index) {
    records[index].offset += data_start;
  }
  catalog.finish_file(first);
  for (std::size_t index = first; index < records.size(); ++index) {
    Record& record = records[index];
    const bool is_last = index + 1 == records.size();
    const std::uint64_t end = is_last ? source.size() : records[index + 1].offset;
    if (record.bytes == unknown_bytes)
      record.bytes = std::max(end, record.offset + 1) - record.offset;
    refuse_past_end(source, record);
    if (record.offset + record.bytes > end) fail_overlap(source, record, records[index + 1]);
  }
}

GgufPart take_split_keys(TypedMetadata& typed) {
  const GgufPart part{whole_number_in(typed, split_number_key).value_or(0),
                      whole_number_in(typed, split_count_key).value_or(1),
                      whole_number_in(typed, split_tensors_key)};
  if (part.count <= 1) return {};  // A merged file has a count of 0.
  for (const char* key : {split_number_key, split_count_key, split_tensors_key}) typed.erase(key);
  return part;
}

}  // namespace

std::optional<std::uint64_t> whole_number_in(const TypedMetadata& metadata,
                                             const std::string& key) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) return std::nullopt;
  const auto convert = []<class T>(const T& value) -> std::optional<std::uint64_t> {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      if (static_cast<std::int64_t>(value) >= 0) return value;
    }
    return std::nullopt;
  };
  return std::visit(convert, found->second);
}

std::uint32_t gguf_alignment(std::string_view label, const Metadata& text,
                             const TypedMetadata& typed) {
  const auto found = typed.find(alignment_key);
  if (found == typed.end() && !text.contains(alignment_key)) return 32;
  const auto* const value =
      text.contains(alignment_key) ? nullptr : std::get_if<std::uint32_t>(&found->second);
  if (value == nullptr || *value == 0) fail(label, "{} must be a u32 above 0", alignment_key);
  return *value;
}

GgufPart list_gguf(Catalog& catalog) {
  constexpr std::size_t min_tensor_bytes = 24;
  constexpr std::size_t min_key_bytes = 13;
  const Source& source = catalog.files.back();
  HeaderReader header(source);
  check_version(header);
  const std::size_t tensors = header.count(min_tensor_bytes, "tensors");
  const std::size_t keys = header.count(min_key_bytes, "metadata keys");
  Metadata text;
  TypedMetadata typed;
  for (std::size_t key = 0; key < keys; ++key) read_key(header, text, typed);
  const std::uint32_t alignment = gguf_alignment(source.label(), text, typed);
  const std::size_t first = catalog.records.size();
  for (std::size_t tensor = 0; tensor < tensors; ++tensor) {
    catalog.records.push_back(read_tensor_info(header, catalog, alignment));
  }
  place_data(catalog, first, aligned_up(header.position(), alignment));

  const GgufPart part = take_split_keys(typed);
  catalog.metadata.merge(text);
  catalog.typed_metadata.merge(typed);
  return part;
}

}  // namespace tenon::io
