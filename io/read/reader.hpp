#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "formats/catalog.hpp"
#include "tenon/buffer.hpp"
#include "transfer/parts.hpp"

namespace tenon::io {

/// The record's data at `data`, as a read-only tensor with the file's strides.
Tensor view_of(const Record& record, const std::byte* data, Deleter deleter = {});

/// Such a view with no memory behind it. Its offset and strides, and those of its slices, say where
/// elements lie in the file.
Tensor layout_view_of(const Record& record);

/// The axes of `view` by descending stride: so permuted, its row-major order moves forward.
Shape file_order_of(const Tensor& view);

/// With few enough threads that their copies of an archive's directory stay small.
ChunkPolicy chunk_policy_for(const Catalog& catalog, std::size_t chunk_bytes);

class Deriver;

/// One thread's access to a checkpoint's data. Each read fills `buffer` with a chunk's elements, as
/// the record's storage dtype, in the host's byte order. A zipped tensor's chunks are to be read in
/// order: its checksum is compared after the last.
class Reader {
 public:
  explicit Reader(const Catalog& catalog);
  ~Reader();

  /// Gets all from `first` to `last` with one system call, if they lie close enough together.
  void read_ahead(const Record& first, const Record& last);

  /// In the order of the file, where the record has no gaps.
  void read(const Record& record, const Chunk& chunk, std::span<std::byte> buffer);

  /// In the row-major order of `selection`, a view of the record's layout view.
  void read(const Record& record, const Tensor& selection, const Chunk& chunk,
            std::span<std::byte> buffer);

  /// In the row-major order of the record itself.
  void read_row_major(const Record& record, const Chunk& chunk, std::span<std::byte> buffer);

 private:
  void gather(const Record& record, const Tensor& part, std::int64_t position,
              std::span<std::byte> buffer);
  void fetch(const Record& record, std::uint64_t offset, std::span<std::byte> destination);
  void finish(const Record& record, bool is_last, std::span<std::byte> buffer);

  const Catalog& catalog_;
  std::shared_ptr<ZipReader> zip_;
  std::uint32_t zip_file_ = 0;
  std::unique_ptr<Deriver> deriver_;
  Scratch window_;
  Scratch columns_;
  Scratch ahead_memory_;
  std::span<std::byte> ahead_;
  std::uint32_t ahead_file_ = 0;
  std::uint64_t ahead_offset_ = 0;
};

}  // namespace tenon::io
