// Writing one file of each format. Each function returns the size of the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/gguf.hpp"
#include "storage/atomic_file.hpp"
#include "write/contents.hpp"

namespace tenon::io {

/// What all the files of one save share.
struct WriteJob {
  const std::string& label;
  const IContents& contents;
  ProgressReporter& reporter;
  const Metadata& text_metadata;  ///< All of it, for a format that has no other kind.
};

/// Absent if GGUF has no type for it.
std::optional<std::uint32_t> gguf_type_number_of(const Item& item);

/// These throw for a tensor that the format cannot hold.
void check_for_safetensors(const std::string& label, const Item& item);
void check_for_numpy(const std::string& label, const Item& item);
void check_for_gguf(const std::string& label, const Item& item);

/// The items of one file: those from `first` to before `end`.
struct Shard {
  std::size_t first = 0;
  std::size_t end = 0;
  std::size_t number = 0;
  std::size_t count = 1;  ///< Of the checkpoint's files.
};

std::uint64_t write_safetensors(const WriteJob& job, const AtomicFile& file, const Shard& shard);
std::uint64_t write_gguf(const WriteJob& job, const AtomicFile& file, const Shard& shard);
std::uint64_t write_npy(const WriteJob& job, const AtomicFile& file);
std::uint64_t write_npz(const WriteJob& job, const AtomicFile& file);

/// Where the data of a shard's items goes.
struct DataLayout {
  explicit DataLayout(const Shard& shard) : first(shard.first), offsets(shard.end - shard.first) {}

  /// Puts an item at the first multiple of `alignment` after the last, and returns that offset.
  std::uint64_t add(const Item& item, std::uint64_t alignment = 1) {
    order.push_back(static_cast<std::uint32_t>(item.transfer.index));
    const std::uint64_t offset = offsets[item.transfer.index - first] =
        aligned_up(bytes, alignment);
    bytes = offset + item.bytes();
    return offset;
  }

  std::uint64_t offset_of(std::size_t index) const { return start + offsets[index - first]; }

  std::size_t first;
  std::vector<std::uint64_t> offsets;  ///< From `start`.
  std::vector<std::uint32_t> order;
  std::uint64_t start = 0;
  std::uint64_t bytes = 0;
};

/// On the cpu's threads.
void write_data(const WriteJob& job, const AtomicFile& file, const DataLayout& layout);

}  // namespace tenon::io
