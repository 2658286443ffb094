// What an open checkpoint holds, and where, in the same terms for every format.
#pragma once

#include <cstdint>
#include <deque>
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
  std::optional<DType> dtype;  ///< Absent if Tenon lacks it. The data is then plain bytes.
  bool big_endian = false;
  bool column_major = false;

  /// Whether the elements must be transposed to come out in row-major order.
  bool is_transposed() const { return dtype && column_major; }

  // NOLINTNEXTLINE(modernize-use-nullptr): it sees a 0 in the code that the compiler writes.
  friend auto operator<=>(const Encoding&, const Encoding&) = default;
};

/// One tensor. It is small, and points into its catalog: a header may list a million of them.
struct Record {
  std::string_view name;
  std::span<const std::int64_t> shape;
  const Encoding* encoding = nullptr;
  std::uint64_t offset = 0;  ///< Of the data, in its file or its zip member.
  std::uint64_t bytes = 0;
  std::uint32_t file = 0;
  std::int32_t member = -1;  ///< Of the zip archive, if it is in one.

  bool is_zipped() const { return member >= 0; }

  /// The dtype that its data moves as: plain bytes, if Tenon lacks its own.
  DType storage_dtype() const { return encoding->dtype.value_or(DType::u8); }
  Shape storage_shape() const { return encoding->dtype ? Shape(shape) : Shape{count()}; }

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

  /// Fills `by_name`.
  void sort_names();
  void refuse_duplicates() const;

  /// The part of `by_name` whose records have this name.
  std::span<const std::uint32_t> find(std::string_view name) const;
  /// Null if there is none.
  const Record* find_record(std::string_view name) const;

  std::string label;
  FileFormat format = FileFormat::safetensors;
  std::string index_path;  ///< Empty unless it is sharded.
  std::deque<Source> files;
  mutable std::optional<ZipPool> archive;  ///< Of the first file, if that is an .npz.
  std::deque<Record> records;              ///< By file, then by offset.
  std::vector<std::uint32_t> by_name;      ///< Indices of `records`.
  Metadata metadata;
  ScaleLinks scale_links;

 private:
  std::pmr::monotonic_buffer_resource memory_;
  std::set<Encoding> encodings_;
};

/// The bytes that the record's dtype and shape take; absent if Tenon lacks the dtype. Throws for a
/// shape that is too large, or that does not fill whole bytes.
std::optional<std::uint64_t> bytes_needed(std::string_view label, const Record& record);

}  // namespace tenon::io
