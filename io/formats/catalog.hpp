// What an open checkpoint holds, and where, in the same terms for every format.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory_resource>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/scales.hpp"
#include "storage/source.hpp"
#include "storage/zip_reader.hpp"
#include "tenon/io/weights.hpp"

namespace tenon::io {

/// How a file stores a tensor's values.
struct Encoding {
  std::string spelling;
  std::optional<DType> dtype;  ///< Absent if it is quantised or opaque. It then moves as bytes.
  bool big_endian = false;
  bool column_major = false;  ///< Of an opaque array.
  std::optional<QuantFormat> format{};
  std::vector<std::int64_t> strides{};  ///< In elements. Empty if it is row-major, with no gaps.

  bool is_opaque() const { return !dtype && !format; }

  // NOLINTNEXTLINE(modernize-use-nullptr): it sees a 0 in the code that the compiler writes.
  friend auto operator<=>(const Encoding&, const Encoding&) = default;
};

struct Derivation;

/// One tensor. It is small, and points into its catalog: a header may list a million of them.
struct Record {
  std::string_view name;
  std::span<const std::int64_t> shape;
  const Encoding* encoding = nullptr;
  std::uint64_t offset = 0;  ///< Of the data, in its file or its zip member.
  std::uint64_t bytes = 0;   ///< Of its elements, whatever their strides.
  std::uint32_t file = 0;
  std::int32_t member = -1;                ///< Of the zip archive, if it is in one.
  const Derivation* derivation = nullptr;  ///< Set if its data is computed from other records.

  bool is_zipped() const { return member >= 0; }
  bool is_strided() const { return !encoding->strides.empty(); }

  /// The dtype that its data moves as: plain bytes, if Tenon lacks its own.
  DType storage_dtype() const { return encoding->dtype.value_or(DType::u8); }
  Shape storage_shape() const;

  /// From its first byte in the file to its last.
  std::uint64_t span_bytes() const;

  /// Of the storage dtype's elements.
  std::int64_t count() const {
    const int bits = bits_of(storage_dtype());
    return static_cast<std::int64_t>(bits < 8 ? bytes * 2 : bytes / (bits / 8));
  }
};

class Catalog {
 public:
  /// Copies that last as long as the catalog, for its records to point to.
  std::string_view intern_name(std::string_view name);
  std::span<const std::int64_t> intern_shape(std::span<const std::int64_t> shape);
  const Encoding* intern(Encoding encoding) {
    return &*encodings_.insert(std::move(encoding)).first;
  }

  /// Adds a shard. Only the first few keep their descriptors, so that there may be thousands.
  void add_file(Source source);

  /// Gives the records from `first` on to the last file, and sorts them by their place in it.
  void finish_file(std::size_t first);

  /// Fills `by_name`.
  void sort_names();
  void refuse_duplicates() const;

  /// The part of `by_name` whose records have this name.
  std::span<const std::uint32_t> find(std::string_view name) const;
  /// Null if there is none.
  const Record* find_record(std::string_view name) const;

  std::string label;
  FileFormat format = FileFormat::safetensors;
  std::filesystem::path index_path;  ///< Empty unless it is sharded.
  std::deque<Source> files;
  mutable std::map<std::uint32_t, ZipPool> archives;  ///< By file, for zipped records.
  std::deque<Record> records;                         ///< By file, then by offset.
  std::vector<std::uint32_t> by_name;                 ///< Indices of `records`.
  Metadata metadata;
  TypedMetadata typed_metadata;
  ScaleLinks scale_links;

 private:
  std::pmr::monotonic_buffer_resource memory_;
  std::set<Encoding> encodings_;
};

void refuse_past_end(const Source& source, const Record& record);
[[noreturn]] void fail_overlap(const Source& source, const Record& first, const Record& second);

/// The bytes that the record's dtype and shape take; absent if Tenon lacks the dtype. Throws for a
/// shape that is too large, or that does not fill whole bytes.
std::optional<std::uint64_t> bytes_needed(std::string_view label, const Record& record);

}  // namespace tenon::io
