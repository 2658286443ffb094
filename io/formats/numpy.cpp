#include "formats/numpy.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include "errors.hpp"
#include "formats/dtype_names.hpp"
#include "formats/npy_literal.hpp"
#include "formats/safetensors_json.hpp"

namespace tenon::io {
namespace {

/// NumPy itself refuses a header of over 10,000 bytes, unless it is told otherwise.
constexpr std::uint32_t max_header_bytes = 1 << 20;

/// Over all the members that are read as metadata. Further ones are opaque.
constexpr std::uint64_t max_text_member_bytes = 32 << 20;

/// An .npy file or a zip member, from front to back.
struct Input {
  std::function<void(std::uint64_t, std::span<std::byte>)> read;
  std::uint64_t size = 0;
  std::uint64_t position = 0;
};

Encoding encoding_of(const NpyHeader& header) {
  const bool has_order = header.descr.find_first_of("<>|=") == 0;
  const std::string_view code = header.descr.substr(has_order);
  std::optional<DType> dtype = dtype_named(numpy_dtypes, code);
  if (!dtype) dtype = dtype_named(numpy_aliases, code);
  if (!dtype) return {std::string(header.descr), std::nullopt, false, header.fortran_order};
  Encoding encoding{std::string(header.descr), dtype,
                    header.descr.starts_with('>') && bits_of(*dtype) > 8};
  const auto long_axes = std::ranges::count_if(header.shape, [](auto size) { return size > 1; });
  if (!header.fortran_order || long_axes < 2 || std::ranges::count(header.shape, 0) > 0) {
    return encoding;
  }
  std::uint64_t stride = 1;  // It wraps only for a shape that is then refused.
  for (const std::int64_t extent : header.shape) {
    encoding.strides.push_back(static_cast<std::int64_t>(std::exchange(stride, stride * extent)));
  }
  return encoding;
}

std::string latin1_to_utf8(std::string_view text) {
  std::string result;
  for (const unsigned char code : text) {
    if (code >= 0x80) result += static_cast<char>(0xC0 | code >> 6);
    result += static_cast<char>(code & (code >= 0x80 ? 0xBF : 0x7F));
  }
  return result;
}

/// The data of an unknown dtype is all that is left of `input`.
Record read_array(Catalog& catalog, std::string_view name, Input& input) {
  const std::string& label = catalog.label;
  const auto advance = [&](std::uint64_t bytes) {
    if (bytes > input.size - input.position) {
      fail(label, "tensor {} ends at byte {} or later, but its file has {} (cut short?)",
           quote(name), input.position + bytes, input.size);
    }
    return std::exchange(input.position, input.position + bytes);
  };
  const auto next = [&](std::size_t bytes) {
    const std::uint64_t offset = advance(bytes);
    std::string text(bytes, '\0');
    input.read(offset, std::as_writable_bytes(std::span(text)));
    return text;
  };

  const std::string start = next(npy_magic.size() + 2);
  if (!start.starts_with(npy_magic)) {
    fail(label, "tensor {} does not start as an .npy file does, at byte {}", quote(name),
         input.position - start.size());
  }
  const int major = static_cast<unsigned char>(start[npy_magic.size()]);
  if (major < 1 || major > 3) {
    fail(label, "tensor {} has .npy version {}; Tenon reads 1 to 3", quote(name), major);
  }
  std::uint32_t length = 0;
  const std::string length_field = next(major == 1 ? 2 : 4);
  std::memcpy(&length, length_field.data(), length_field.size());
  if (length > max_header_bytes) {
    fail(label, "tensor {} declares a header of {} bytes, over the limit of 1 MiB", quote(name),
         length);
  }
  const std::string text = major == 3 ? next(length) : latin1_to_utf8(next(length));
  const NpyHeader header = NpyLiteral::parse(label, name, text);

  Record record{catalog.intern_name(name), catalog.intern_shape(header.shape),
                catalog.intern(encoding_of(header))};
  record.bytes = bytes_needed(label, record).value_or(input.size - input.position);
  record.offset = advance(record.bytes);
  return record;
}

/// What archivers add by themselves, when an .npz is unpacked and packed again.
bool is_archiver_entry(std::string_view name) {
  return name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store");
}

/// Tenon keeps metadata in the archive's comment, as a safetensors header with no tensors.
void read_metadata(Catalog& catalog, std::string_view comment) {
  if (!comment.starts_with(fmt::format(R"({{"{}":)", metadata_key))) return;
  Catalog parsed;
  const Source text(std::as_bytes(std::span(comment)), catalog.label + ", in its comment");
  parse_header_json(text, 0, comment.size(), parsed);
  catalog.metadata = std::move(parsed.metadata);
}

/// As in NumPy, an array need not be named as one.
bool is_array(ZipReader& zip, std::size_t index, const ZipMember& member) {
  if (member.name.ends_with(npy_suffix)) return true;
  std::string start(std::min<std::uint64_t>(member.size, npy_magic.size()), '\0');
  zip.read(index, 0, std::as_writable_bytes(std::span(start)));
  return start == npy_magic;
}

Record read_array_member(Catalog& catalog, ZipReader& zip, std::size_t index,
                         const ZipMember& member) {
  std::string_view name = member.name;
  if (name.ends_with(npy_suffix)) name.remove_suffix(npy_suffix.size());
  Input input{std::bind_front(&ZipReader::read, &zip, index), member.size};
  const Record record = read_array(catalog, name, input);
  if (input.position < input.size) {
    fail(catalog.label, "the last {} bytes of zip entry {} belong to no tensor",
         input.size - input.position, quote(member.name));
  }
  return record;
}

/// Returns whether the member has become metadata. `budget` is the bytes that still may.
bool read_text_member(Catalog& catalog, ZipReader& zip, std::size_t index, const ZipMember& member,
                      std::uint64_t& budget) {
  if (!is_text_member(member.name) || member.size > budget) return false;
  budget -= member.size;
  std::string text = zip.read_all(index);
  return is_utf8(text) && catalog.metadata.emplace(member.name, std::move(text)).second;
}

}  // namespace

bool is_text_member(std::string_view name) {
  constexpr std::string_view endings[] = {".json", ".txt", ".md", ".yaml", ".yml", ".toml", ".csv"};
  return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
}

void list_npy(Catalog& catalog, std::string_view name) {
  const Source& source = catalog.files.front();
  Input input{std::bind_front(&Source::read, &source), source.size()};
  do {
    const std::size_t count = catalog.records.size();
    const Record record = read_array(
        catalog, count == 0 ? std::string(name) : fmt::format("{}.{}", name, count), input);
    if (record.encoding->spelling == numpy_objects) {
      fail(catalog.label, "tensor {} is a Python pickle, which Tenon never runs",
           quote(record.name));
    }
    catalog.records.push_back(record);
  } while (input.position < input.size);
}

void list_npz(Catalog& catalog, ZipReader& zip) {
  read_metadata(catalog, zip.comment());
  std::uint64_t text_budget = max_text_member_bytes;
  bool has_array = false;
  std::string_view other;
  for (std::size_t index = 0; index < zip.size(); ++index) {
    const ZipMember member = zip.member(index);
    if (is_archiver_entry(member.name)) continue;
    Record record;
    if (is_array(zip, index, member)) {
      has_array = true;
      record = read_array_member(catalog, zip, index, member);
    } else {
      other = member.name;
      if (read_text_member(catalog, zip, index, member, text_budget)) continue;
      const std::int64_t shape[] = {static_cast<std::int64_t>(member.size)};
      record = {catalog.intern_name(member.name), catalog.intern_shape(shape),
                catalog.intern({std::string(npz_file_dtype), std::nullopt}), 0, member.size};
    }
    if (record.bytes == 0) zip.verify(index);  // No later read would.
    record.member = static_cast<std::int32_t>(index);
    catalog.records.push_back(record);
  }
  if (!has_array && !other.empty()) {
    fail(catalog.label, "is a zip archive, but no .npz: entry {} is not an .npy file",
         quote(other));
  }
}

}  // namespace tenon::io
